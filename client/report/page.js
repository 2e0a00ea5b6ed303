// Renders the Vega-Lite specification inside each <figure> as SVG, and adds a download link.
for (const figure of document.querySelectorAll('figure')) {
  const chart = JSON.parse(figure.textContent);
  const view = new vega.View(vega.parse(vegaLite.compile(chart).spec), {renderer: 'none'});
  view.toSVG().then((svg) => {
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([svg], {type: 'image/svg+xml'}));
    link.download = chart.title.toLowerCase().replace(/[^a-z0-9]+/g, '-') + '.svg';
    link.textContent = 'Save as SVG';
    figure.append(new DOMParser().parseFromString(svg, 'image/svg+xml').documentElement, link);
  });
}
