"""Tables, reports, filters, completion and `reproduce`."""

import csv
import json
import subprocess
from html.parser import HTMLParser

import pytest
from harness import BIN, ENVIRONMENT, TINY_SPEC, Cli

NAME_WITH_MARKUP = "=1+1 </script><img src=x> \\input{x} 5% | *a*_b"


@pytest.fixture(scope="module")
def experiments(cli):
    """Experiments 1 to 3: a sweep over Speck's rounds, full Simon, and a regression."""
    sweep = (
        f"name: '{NAME_WITH_MARKUP}'\nlabels: [Draft]\nsweep: {{repeats: 2, grid: {{differential.rounds: [2, 22]}}}}\n"
    )
    other = TINY_SPEC.replace("speck32/64", "SIMON 32_64").replace("rounds: 3", "rounds: 32")
    regression = "seed: 1\nregression: {logistic_map: {}}\ntraining: {samples: 1e5}\nevaluation: {test_samples: 1e4}\n"
    return [cli.run_json("run", spec=spec) for spec in (TINY_SPEC + sweep, other, regression)]


class ReportParser(HTMLParser):
    """Collects a report's start tags, its visible text, and the data of each chart by title."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.charts = [], [], {}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.tags[-1] == ("script", {"type": "application/json"}):
            self.charts[json.loads(data)["title"]] = json.loads(data)["data"]["values"]
        elif data.strip() and self.tags[-1][0] not in ("script", "style", "title"):
            self.texts.append(data)


def test_a_table_has_the_same_values_as_the_results(cli, experiments):
    rows = list(csv.DictReader(cli("table", "1", "3", "--format", "csv").stdout.splitlines()))
    for row, repeats in zip(rows[:2], experiments[0]["result"]["repeats"], strict=True):
        assert [float(row[name]) for name in ("accuracy", "low", "high")] == [
            repeats[name] for name in ("mean", "low", "high")
        ]
    assert [row["outcome"] for row in rows] == ["DISTINGUISHED", "NOT_DISTINGUISHED", "DISTINGUISHED"]
    assert float(rows[2]["mse"]) == experiments[2]["result"]["test"]["mse"]
    assert [row["trial"] for row in cli.run_json("table", "1", "--trials")] == [1, 2, 3, 4]


def test_a_table_of_several_experiments_shows_the_settings_that_differ(cli, experiments):
    rows = cli.run_json("table", "1", "2")
    assert [(row["cipher"], row["rounds"], row["difference"]) for row in rows] == [
        ("speck32/64", "2", "0x00400000"),
        ("speck32/64", "22", "0x00400000"),
        ("simon32/64", "32", "0x00000040"),
    ]
    assert not {"kind", "model", "seed", "optimizer"} & set(rows[0])


def test_a_grid_over_models_shows_the_defaults_that_change_with_them(local):
    spec = TINY_SPEC + "sweep: {grid: {model: [{resnet: {filters: 8}}, dbitnet]}}"
    trials = local.run_json("run", "--set=training.samples=200", "--set=evaluation.test_samples=100", spec=spec)[
        "trials"
    ]
    rows = local.run_json("table", "1")
    assert [(row["features"], row["optimizer"]) for row in rows] == [("deep", "muon"), ("raw", "adamw")]
    for name in ("learning_rate", "batch_size"):
        assert [float(row[name]) for row in rows] == [trial["spec"]["training"][name] for trial in trials]
    assert rows[0]["filters"] == "8"
    assert not {"depth", "cipher", "loss"} & set(rows[0])


@pytest.mark.parametrize(
    ("table_format", "cell"),
    [
        ("csv", "'" + NAME_WITH_MARKUP),
        ("markdown", r"=1+1 \</script\>\<img src=x\> \\input{x} 5% \| \*a\*\_b"),
        ("latex", r"\textgreater{} \textbackslash{}input\{x\} 5\% \textbar{} {*}a{*}\_b"),
    ],
)
def test_markup_in_a_name_is_escaped_in_a_table(cli, experiments, table_format, cell):
    assert cell in cli("table", "1", "2", "--format", table_format).stdout
    assert cell in cli("list", "--format", table_format).stdout


def test_a_report_plots_the_results_and_is_self_contained(cli, experiments, tmp_path):
    cli("report", "1", "2", "3", "--out", tmp_path / "report.html")
    page = ReportParser(tmp_path / "report.html")
    assert page.texts[:2] == [f"Experiment 1 ({NAME_WITH_MARKUP})", "DISTINGUISHED"]
    assert [tag for tag, attributes in page.tags if {"src", "href"} & set(attributes)] == ["link"]
    assert {"Loss", "ROC", "Seen against unseen", "Errors", "Fit: #3 regression"} < set(page.charts)
    means = [row["y"] for row in page.charts["Accuracy by round"] if row["mark"] == "point"]
    assert means[:2] == [repeats["mean"] for repeats in experiments[0]["result"]["repeats"]]
    assert sum(row["high"] for row in page.charts["Errors"]) == 10_000


def test_a_report_of_an_unknown_experiment_leaves_no_file(cli, experiments, tmp_path):
    assert "no experiment 99" in cli("report", "1", "99", "--out", tmp_path / "report.html", status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ("--kind Regression", "3"),
        ("--cipher simon32/64", "2"),
        ("--verdict distinguished --kind differential", "1"),
        ("--verdict NOT_DISTINGUISHED", "2"),
        ("--label draft --limit 1", "1"),
        ("--state succeeded --kind differential", "21"),
        ("--state failed", ""),
    ],
)
def test_list_filters(cli, experiments, filters, ids):
    assert "".join(row["id"] for row in cli.run_json("list", *filters.split())) == ids


def test_a_misspelt_filter_is_refused(cli):
    assert 'did you mean "speck32/64"' in cli("list", "--cipher", "spek32/64", status=2).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("discern --state x rep", ["report", "reproduce"]),
        ("discern reproduce m", ["mind-crypt"]),
        ("discern table 7 --format m", ["markdown"]),
        ("discern list --ci", ["--cipher"]),
        ("discern run a.yaml --set training.lea", ["training.learning_rate="]),
        ("discern run ", []),
    ],
)
def test_bash_completes(line, words):
    # The real compopt fails outside an interactive completion.
    script = "compopt() { :; }; source <(discern completion bash); "
    script += 'COMP_LINE=$1 COMP_POINT=${#1} _discern; echo "${COMPREPLY[@]}"'
    environment = ENVIRONMENT | {"PATH": f"{BIN}:{ENVIRONMENT['PATH']}"}
    completed = subprocess.run(["bash", "-c", script, "bash", line], env=environment, capture_output=True, text=True)
    assert (completed.stdout.split(), completed.stderr) == (words, "")


@pytest.mark.parametrize("paper", ["gohr", "siamese", "forecast", "mind-crypt"])
@pytest.mark.parametrize("budget", [[], ["--full"]])
def test_a_papers_printed_specs_are_valid(paper, budget):
    printed = Cli()("reproduce", paper, "--print", *budget)
    assert "budget is" in " ".join(printed.stderr.split())
    specs = printed.stdout.split("---\n")[1:]
    assert len(specs) >= 6
    for spec in specs:
        assert Cli().run_json("check", spec=spec)["labels"] == [paper]


def test_reproduce_reports_agreement_and_disagreement(local):
    def reproduce_part(paper, part, *settings):
        return local.run_json("reproduce", paper, "--part", part, *(f"--set={setting}" for setting in settings))

    small_budget = ("training.samples=2e4", "evaluation.test_samples=2e4")
    gohr = reproduce_part("gohr", "real-differences-5", *small_budget)
    assert [(row["published"], row["agrees"]) for row in gohr] == [
        (accuracy, "no, lower") for accuracy in ("0.929", "0.788", "0.616", "0.707")
    ]
    assert reproduce_part("gohr", "positive-control", *small_budget)[0]["agrees"] == "as expected"
    assert (
        reproduce_part("gohr", "negative-control", *small_budget, "differential.rounds=2")[0]["agrees"]
        == "no, expected NOT_DISTINGUISHED"
    )
    # The network has memorized every training sample after 50 of the 200 epochs.
    memorization = reproduce_part("mind-crypt", "memorization-5000", "training.epochs=50")
    assert [(row["verdict"], row["agrees"]) for row in memorization] == [("MEMORIZED", "yes")] * 2
