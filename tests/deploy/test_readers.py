"""Reports in a browser, and metrics in TensorBoard."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

import pytest
from harness import EXAMPLES, TINY_SPEC, Cluster
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tools import run_command

BUDGET_FLAGS = ("--set=training={samples: 2e4}", "--set=evaluation={test_samples: 5000}")
SPECS = {
    "differential": TINY_SPEC
    + "name: '</script><script>console.log(1)</script> \" {{'\nsweep: {grid: {differential.rounds: [2, 5]}}",
    "indistinguishability": EXAMPLES / "memorization.yaml",
    "siamese": EXAMPLES / "siamese-control.yaml",
    "regression": EXAMPLES / "regression.yaml",
    "prediction": "seed: 1\nprediction: {generator: {name: glibc}, length: 1e5}",
    "audit": "seed: 1\naudit: {cipher: speck48/72}",
    "search": TINY_SPEC + "sweep: {search: {trials: 3, space: {training.l2: {min: 0, max: 0.1}}}}",
}

CLASSIFIER_PLOTS = {"Loss", "Validation accuracy", "ROC", "Confusion matrix", "Seen against unseen"}
EXPECTED_PLOTS = {
    "differential": CLASSIFIER_PLOTS - {"Confusion matrix"} | {"Accuracy by round", "rounds=2", "rounds=5"},
    "indistinguishability": CLASSIFIER_PLOTS,
    "siamese": CLASSIFIER_PLOTS,
    "regression": {"Loss", "Validation error", "Fit", "Scatter", "Errors"},
    "prediction": {"Accuracy by bit", "Loss", "Validation accuracy", "Seen against unseen"},
    "audit": CLASSIFIER_PLOTS | {"Accuracy by round", "1 round"},
    "search": CLASSIFIER_PLOTS | {"Search history"},
    " ".join(SPECS): {"Accuracy by bit", "Loss", "ROC", "Seen against unseen", "Errors"},
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    cluster.start_worker(threads=2)
    yield (
        cluster.cli,
        {kind: cluster.cli.run_json("run", *BUDGET_FLAGS, spec=spec)["id"] for kind, spec in SPECS.items()},
    )
    cluster.stop()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("kinds", EXPECTED_PLOTS)
def test_a_report_renders_every_plot_without_console_messages_or_requests(service, kinds, tmp_path):
    cli, ids = service
    page = tmp_path / "report.html"
    cli("report", *(ids[kind] for kind in kinds.split()), "--out", page)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync enable-logging=stderr virtual-time-budget=10000 dump-dom"
    flags += " no-sandbox" if os.geteuid() == 0 else ""
    completed = run_command(
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/profile",
        f"--log-net-log={tmp_path}/net.json",
        page.as_uri(),
    )
    assert "CONSOLE" not in completed.stderr
    # The browser's own requests have no origin.
    events = json.loads((tmp_path / "net.json").read_text())["events"]
    assert {event["params"]["initiator"] for event in events if "initiator" in event.get("params", {})} <= {
        "not an origin"
    }

    figures = re.findall(r"<figure>.*?</figure>", completed.stdout, re.DOTALL)
    assert {json.loads(re.search(r">({.*?)</script>", figure)[1])["title"] for figure in figures} >= EXPECTED_PLOTS[
        kinds
    ]
    for figure in figures:
        svg = ElementTree.fromstring(re.search(r"<svg.*</svg>", figure, re.DOTALL)[0].replace("&nbsp;", " "))
        assert any("role-mark" in group.get("class", "") and len(group) for group in svg.iter())
        assert re.search(r'<a href="blob:[^"]+" download="[a-z0-9-]+\.svg">', figure)


def test_tensorboard_reads_the_export(service, tmp_path):
    cli, ids = service
    cli("tensorboard", ids["differential"], "--out", tmp_path)
    points = [event["metric"] for event in cli.run_json("metrics", ids["differential"]) if event["trial"] == 2]
    scalars = EventAccumulator(str(tmp_path / f"experiment-{ids['differential']}/trial-2")).Reload()
    assert set(scalars.Tags()["scalars"]) == set(points[-1]["values"])
    assert [scalar.step for scalar in scalars.Scalars("loss")] == [int(point["step"]) for point in points]
    assert [scalar.value for scalar in scalars.Scalars("loss")] == pytest.approx(
        [point["values"]["loss"] for point in points]
    )
