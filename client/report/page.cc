#include "client/report/page.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/report/experiment_view.h"
#include "client/report/metric_rows.h"
#include "client/report/plots.h"
#include "client/report/result_table.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/schema/names.h"

namespace discern {
namespace {

// The content security policy forbids all network requests. Vega needs 'unsafe-eval' to compile expressions.
constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'">
<link rel="icon" href="data:,">
)";

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

// `inner_html` and `css_class` are not escaped.
std::string RenderElement(std::string_view tag, std::string_view inner_html,
                          std::string_view css_class = "") {
  return absl::StrCat("<", tag, css_class.empty() ? "" : absl::StrCat(" class=\"", css_class, "\""), ">",
                      inner_html, "</", tag, ">\n");
}

// As RenderElement, but escapes `text`.
std::string RenderText(std::string_view tag, std::string_view text, std::string_view css_class = "") {
  return RenderElement(tag, EscapeHtml(EscapeControlCharacters(text)), css_class);
}

// The header cells are the first row if `has_header_row` is set, and otherwise the first column.
std::string RenderTable(const std::vector<Row>& rows, bool has_header_row) {
  std::string html;
  for (const Row& row : rows) {
    std::string cells;
    for (const std::string& cell : row) {
      const bool is_header = has_header_row ? &row == rows.data() : &cell == row.data();
      cells += RenderText(is_header ? "th" : "td", cell);
    }
    html += RenderElement("tr", cells);
  }
  return RenderElement("div", RenderElement("table", html), has_header_row ? "grid" : "facts");
}

std::string RenderRecords(const Records& records) {
  return RenderTable(ConvertToRows(records), /*has_header_row=*/true);
}

// Hides `inner_html` until the reader clicks on `summary`.
std::string RenderCollapsed(std::string_view summary, const std::string& inner_html) {
  return RenderElement("details", RenderText("summary", summary) + inner_html);
}

std::string RenderHeading(std::string_view title, std::string_view caption) {
  return absl::StrCat("<h2>", EscapeHtml(title), "</h2>", RenderText("p", caption, "caption"));
}

// The outcome, the summary and the metric rows. page.css colours the element by its outcome.
std::string RenderVerdict(const v1::Experiment& experiment) {
  const std::string outcome = FormatOutcome(experiment);
  std::string html =
      RenderText("p", FormatExperimentTitle(experiment), "subject") + RenderText("h1", outcome);
  for (const std::string& paragraph : {experiment.error(), experiment.result().summary()}) {
    if (!paragraph.empty()) html += RenderText("p", paragraph);
  }
  if (experiment.result().has_test())
    html += RenderTable(FormatMetricRows(experiment.result()), /*has_header_row=*/false);
  return RenderElement("article", html, absl::AsciiStrToLower(outcome));
}

// Returns "" if `result` has no test, or its kind has no detail table.
std::string RenderDetailTable(const v1::Result& result) {
  const std::optional<DetailTable>& table = GetClientKind(result.spec()).detail_table;
  if (!table || !result.has_test()) return "";
  return RenderHeading(table->title, table->caption) + RenderRecords(table->tabulate(result));
}

// For a single trial, its detail table. Otherwise the grid points, and the trials if they are more.
std::string RenderResultTables(std::span<const v1::Experiment> experiments) {
  const Records trials = TabulateTrials(experiments);
  if (trials.size() == 1) return RenderDetailTable(experiments[0].result());
  const Records grid_points = TabulateGridPoints(experiments);
  std::string html = RenderHeading(
      "Results",
      "Low and high are the ends of a 95% interval. A p-value is corrected for its experiment's trials.");
  html += RenderRecords(grid_points);
  if (trials.size() > grid_points.size())
    html += RenderCollapsed("All " + FormatCount(trials.size(), "trial"), RenderRecords(trials));
  return html;
}

// Each <figure> contains a Vega-Lite specification, which page.js renders.
std::string RenderPlotSection(const PlotSection& section) {
  std::string figures;
  for (const Json& chart : section.charts) {
    // Escaping "<" keeps a "</script>" in a label from closing the element.
    const std::string json = absl::StrReplaceAll(chart.dump(), {{"<", "\\u003c"}});
    figures +=
        RenderElement("figure", absl::StrCat(R"(<script type="application/json">)", json, "</script>"));
  }
  return RenderText("h2", section.title) + RenderText("p", section.caption, "caption") +
         RenderElement("div", figures, "plots");
}

// Inserts the software versions and the hardware of `provenance` and of its earlier attempts.
void InsertProvenanceRows(const v1::Provenance& provenance, std::set<Row>& provenance_rows) {
  provenance_rows.insert({"discern", provenance.code_version()});
  for (const auto& [library, version] : provenance.libraries()) provenance_rows.insert({library, version});
  provenance_rows.insert({"Ran on", absl::StrCat(provenance.device_name(), ", ", provenance.instruction_set(),
                                                 ", ", FormatCount(provenance.threads(), "thread"), ", ",
                                                 GetShortName(provenance.precision()))});
  for (const v1::Provenance& earlier : provenance.earlier()) InsertProvenanceRows(earlier, provenance_rows);
}

// The spec as submitted and as resolved, and the provenance of all trials.
std::string RenderReproductionDetails(const v1::Experiment& experiment) {
  std::set<Row> provenance_rows;
  for (const v1::Trial& trial : experiment.trials()) {
    if (trial.has_result()) InsertProvenanceRows(trial.result().provenance(), provenance_rows);
  }
  std::string html = RenderText("h3", FormatExperimentTitle(experiment)) +
                     RenderElement("pre", EscapeHtml(ToYaml(experiment.spec())));
  if (experiment.result().has_spec())
    html += RenderCollapsed("Every setting, as it ran",
                            RenderElement("pre", EscapeHtml(ToYaml(experiment.result().spec()))));
  return RenderElement("section", html + RenderTable({provenance_rows.begin(), provenance_rows.end()},
                                                     /*has_header_row=*/false));
}

}  // namespace

std::string RenderReportPage(std::span<const v1::Experiment> experiments,
                             std::span<const PlottedTrial> trials) {
  std::vector<std::string> titles;
  std::string verdicts;
  std::string reproduction_details;
  for (const v1::Experiment& experiment : experiments) {
    titles.push_back(FormatExperimentTitle(experiment));
    verdicts += RenderVerdict(experiment);
    reproduction_details += RenderReproductionDetails(experiment);
  }
  std::string page =
      absl::StrCat(kPageHead, RenderText("title", absl::StrJoin(titles, ", ")),
                   RenderElement("style", ListPageAssets()[0]), RenderElement("header", verdicts, "columns"),
                   RenderResultTables(experiments));
  for (const PlotSection& section : MakePlotSections(experiments, trials)) page += RenderPlotSection(section);
  absl::StrAppend(&page, "<h2>To repeat it</h2>", RenderElement("div", reproduction_details, "columns"),
                  RenderText("footer", absl::StrCat("Made by discern ", GetCodeVersion(),
                                                    ". Plots are drawn by Vega-Lite.")));
  for (const char* script : ListPageAssets().subspan(1, 3)) page += RenderElement("script", script);
  for (const char* licence : ListPageAssets().subspan(4))
    absl::StrAppend(&page, "<!-- Vega and Vega-Lite:\n", licence, "-->\n");
  return page;
}

}  // namespace discern
