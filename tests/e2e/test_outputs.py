"""The files and text that the client writes: paths, permissions, escaping and recorded specs."""

import json
import os
import random
import stat

import pytest
from harness import DIFFERENTIAL_SPEC, Cli, generate_samples

SMALL_BUDGET = "model: {mlp: {widths: [8]}}\ntraining: {samples: 200}\n"
SMALL_BUDGET += "evaluation: {test_samples: 200, validation_samples: 200}\n"
RIGHT_TO_LEFT_OVERRIDE = "\N{RIGHT-TO-LEFT OVERRIDE}"
RIGHT_TO_LEFT_ISOLATE = "\N{RIGHT-TO-LEFT ISOLATE}"


@pytest.fixture(scope="module")
def model_id(cli):
    return cli.run_json("run", spec=DIFFERENTIAL_SPEC + SMALL_BUDGET)["id"]


def write_random_file(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(random.Random(seed).randbytes(20_000))
    return path


def test_an_output_never_replaces_a_fifo_or_a_link(cli, model_id, tmp_path):
    generate_samples(tmp_path, DIFFERENTIAL_SPEC, 10)
    (tmp_path / "spec.yaml").write_text(DIFFERENTIAL_SPEC)
    os.mkfifo(fifo := tmp_path / "fifo")
    (link_to_fifo := tmp_path / "link-to-fifo").symlink_to(fifo)
    (link := tmp_path / "link").symlink_to(target := tmp_path / "target")
    for command in (
        ("report", model_id),
        ("score", model_id, tmp_path / "samples.npz"),
        ("generate", tmp_path / "spec.yaml", "--samples=10"),
    ):
        for path in (fifo, link_to_fifo):
            assert "not a regular file" in cli(*command, "--out", path, status=2).stderr
            assert path.is_fifo()
        target.write_bytes(b"")
        cli(*command, "--out", link)
        assert link.is_symlink()
        assert target.stat().st_size > 0

    for name in ("weights.safetensors", "recorded-spec.yaml"):
        (directory := tmp_path / f"download-{name}").mkdir()
        os.mkfifo(directory / name)
        cli("download", model_id, "--out", directory, status=2)
        assert (directory / name).is_fifo()


def test_files_that_contain_a_spec_are_private(cli, model_id, tmp_path):
    (tmp_path / "report.html").touch(0o644)
    cli("report", model_id, "--out", tmp_path / "report.html")
    cli("download", model_id, "--out", tmp_path)
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == dict.fromkeys(
        ("report.html", "weights.safetensors", "recorded-spec.yaml"), 0o600
    )


def test_published_output_has_no_absolute_path(cli, tmp_path):
    paths = [str(write_random_file(tmp_path / "private" / name / "data.bin", name)) for name in ("left", "right")]
    spec = f"seed: 1\nregression: {{file: {{path: {paths[0]}}}}}\n{SMALL_BUDGET}"
    single = cli.run_json("run", spec=spec)
    grid = cli.run_json("run", spec=spec + f"sweep: {{grid: {{regression.file.path: {paths}}}}}")
    cli("report", single["id"], grid["id"], "--out", tmp_path / "report.html")
    tables = [cli("table", grid["id"], "--format", name).stdout for name in ("latex", "markdown")]
    for text in ((tmp_path / "report.html").read_text(), *tables):
        assert "private/" not in text
        assert "left/data.bin" in text
        assert "right/data.bin" in text


def test_a_recorded_spec_runs_only_on_the_recorded_data(tmp_path):
    offline = Cli()
    path = write_random_file(tmp_path / "data.bin", 1)
    recorded = offline.run_json("check", spec=json.dumps({"seed": 1, "prediction": {"file": {"path": str(path)}}}))
    spec = json.dumps(recorded)
    assert offline.run_json("check", spec=spec) == recorded

    # An earlier version may have described the same packed data differently.
    [upload] = recorded["uploads"]
    earlier = upload | {"note": "From an earlier version."}
    assert offline.run_json("check", spec=json.dumps(recorded | {"uploads": [earlier]}))["uploads"] == [earlier]

    write_random_file(path, 2)
    assert upload["sha256"] in offline("check", spec=spec, status=2).stderr
    assert offline.run_json("check", "--set=uploads=null", spec=spec)["uploads"][0]["sha256"] != upload["sha256"]
    path.unlink()
    assert offline.run_json("check", spec=spec) == recorded


def test_a_rejected_submit_leaves_no_upload(cluster, tmp_path):
    path = write_random_file(tmp_path / "data.bin", 1)
    spec = f"start_from: 99\nregression: {{file: {{path: {path}}}}}"
    assert "no experiment 99" in cluster.cli("submit", spec=spec, status=2).stderr
    assert list((cluster.state / "artifacts").iterdir()) == []


def test_names_are_escaped_for_terminals_and_latex(cluster, tmp_path):
    cli = cluster.cli
    name = f"Δ₁ ≥ 2³² Erdős 暗 {RIGHT_TO_LEFT_OVERRIDE}{RIGHT_TO_LEFT_ISOLATE}"
    spec = DIFFERENTIAL_SPEC + f"name: {name}\n"
    first, second = cli.submit(spec), cli.submit(spec)
    cli("report", first, "--out", tmp_path / "report.html")
    outputs = [(tmp_path / "report.html").read_text()]
    for flags in ([], ["--json"]):
        outputs.append(cli(*flags, "check", spec=spec).stdout)
        outputs += [cli(*flags, *command).stdout for command in (["list"], ["get", first], ["table", first, second])]
    for text in outputs:
        assert "Erd" in text
        assert not {RIGHT_TO_LEFT_OVERRIDE, RIGHT_TO_LEFT_ISOLATE} & set(text)
    assert cli.run_json("get", first)["spec"]["name"] == name

    latex = cli("list", "--format", "latex").stdout
    assert latex.isascii()
    assert r"$\Delta$$_1$ $\geq$ 2$^3$$^2$ Erd\H{o}s {\ifdefined\Umathchar\symbol{26263}\else[U+6697]\fi}" in latex
