"""LaTeX tables in pdfLaTeX."""

import json
import shutil

import pytest
from harness import DIFFERENTIAL_SPEC, Cluster
from tools import run_command


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("encoding", ["OT1", "T1"])
def test_names_in_any_script_compile(tmp_path, encoding):
    blocks = (range(0x20, 0x500), range(0x2000, 0x2300), range(0x6690, 0x66A0), range(0x1F600, 0x1F610))
    characters = "".join(chr(code_point) for block in blocks for code_point in block)
    cluster = Cluster(tmp_path)
    try:
        for start in range(0, len(characters), 40):
            cluster.cli.submit(DIFFERENTIAL_SPEC + f"name: {json.dumps(characters[start : start + 40])}")
        table = cluster.cli("list", "--limit=100", "--format=latex").stdout
    finally:
        cluster.stop()
    assert table.count("QUEUED") > len(characters) // 40
    preamble = rf"\documentclass{{article}}\usepackage[{encoding}]{{fontenc}}\usepackage{{booktabs}}"
    (tmp_path / "table.tex").write_text(f"{preamble}\\begin{{document}}\n{table}\\end{{document}}\n")
    run_command("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "table.tex", cwd=tmp_path)
    assert "Missing character" not in (tmp_path / "table.log").read_text(errors="replace")
