"""Audits, and differential experiments with several pairs, stages or related keys."""

import signal

import numpy as np
import pytest
from harness import generate_samples, pause_trials_when, wait_until

BUDGET_FLAGS = ("--set=training={samples: 3e6}", "--set=evaluation.test_samples=5e4", "--set=seed=1")


def test_an_audit_finds_gohrs_difference_and_stores_its_model_and_avalanche_matrix(cli, tmp_path):
    experiment = cli.run_json("audit", "Speck32/64", *BUDGET_FLAGS)
    result = experiment["result"]

    assert (result["verdict"], result["difference"]) == ("VERDICT_DISTINGUISHED", "0x00400000")
    assert result["highest_round"] in (6, 7)
    assert result["audit"]["margin"] == 22 - result["highest_round"]
    rounds = {row["rounds"]: row for row in result["audit"]["rounds"] if row["difference"] == "0x00400000"}
    assert list(rounds) == list(range(1, result["highest_round"] + 2))
    assert rounds[result["highest_round"]]["test"] == result["test"]
    assert 0.85 < rounds[5]["test"]["accuracy"] < 0.935
    assert rounds[5]["baselines"]["bit_bias"]["accuracy"] < rounds[5]["test"]["accuracy_low"]
    assert int(result["speed"]["train_samples"]) <= 3e6
    assert "margin of" in cli("get", experiment["id"]).stdout
    assert cli("table", experiment["id"], "--format=csv").stdout.startswith("rounds,distinguished,accuracy")
    cli("report", experiment["id"], "--out", tmp_path / "report.html")
    assert "<h2>Avalanche" in (tmp_path / "report.html").read_text()

    cli("download", experiment["id"], "--out", tmp_path)
    avalanche = np.load(tmp_path / "avalanche.npy")
    # One round maps the difference 0x00400000 to 0x80008000 with probability 1.
    assert avalanche[0, 9].tolist() == [1, *[0] * 15] * 2
    assert abs(avalanche[-1] - 0.5).max() < 0.07
    spec = f"differential: {{cipher: speck32/64, rounds: {result['highest_round']}}}\nevaluation: {{test_samples: 5e4}}"
    reevaluated = cli.run_json("evaluate", experiment["id"], spec=spec)["result"]
    assert reevaluated["test"]["accuracy"] == pytest.approx(result["test"]["accuracy"], abs=0.015)


def test_an_audit_of_an_ideal_cipher_distinguishes_no_round(cli):
    result = cli.run_json("audit", "ideal", *BUDGET_FLAGS, "--set=training.samples=2e5")["result"]
    assert (result["verdict"], result["highest_round"], result["audit"]["margin"]) == (
        "VERDICT_NOT_DISTINGUISHED",
        0,
        8,
    )
    assert result["summary"].startswith("No round of ideal was distinguished")


def test_an_audit_whose_time_budget_expires_at_once_still_tests_one_stage(cli):
    result = cli.run_json("audit", "gimli", "--seconds=0.01", "--set=evaluation.test_samples=2000")["result"]
    # The first stage always runs, on the best candidate, and no budget is left for a second one.
    [tested_round] = result["audit"]["rounds"]
    candidate = result["audit"]["candidates"][0]
    assert (tested_round["rounds"], tested_round["difference"]) == (candidate["easy_round"], candidate["difference"])
    assert tested_round["test"]["samples"] == 2000
    assert int(tested_round["train_samples"]) == int(result["speed"]["train_samples"]) > 0
    assert result["highest_round"] == (tested_round["rounds"] if tested_round["distinguished"] else 0)
    assert (result["audit"]["limit"], "margin" in result["audit"]) == ("LIMIT_BUDGET", False)


def test_an_audit_that_reaches_its_round_limit_has_no_margin(cli, tmp_path):
    settings = ("--set=audit.rounds=2", "--set=training={samples: 2e5}", "--set=evaluation.test_samples=2000")
    experiment = cli.run_json("audit", "speck32/64", "--difference=0x00400000", *settings)
    assert experiment["result"]["highest_round"] == 2
    assert "margin" not in experiment["result"]["audit"]
    assert "there is no margin: raise audit.rounds" in experiment["result"]["summary"]

    rounds = cli.run_json("table", experiment["id"])
    assert [row.get("margin") for row in rounds] == [None, "none: raise audit.rounds"]
    assert rounds[0]["sampled table"] > 0.99
    assert cli.run_json("table", experiment["id"], "--trials")[0]["margin"] == "none: raise audit.rounds"
    cli("report", experiment["id"], "--out", tmp_path / "report.html")
    assert "<td>none: raise audit.rounds</td>" in (tmp_path / "report.html").read_text()


def test_repeated_audits_pool_only_accuracies_of_one_round(cli):
    settings = ("--set=training.samples=1e5", "--set=evaluation.test_samples=5000", "--set=sweep.repeats=3")
    experiment = cli.run_json("audit", "speck32/64", "--difference=0x00400000", *BUDGET_FLAGS, *settings)
    results = {trial["number"]: trial["result"] for trial in experiment["trials"]}
    highest_round = max(result["highest_round"] for result in results.values())
    [pooled] = experiment["result"]["repeats"]
    assert pooled["trials"] == [
        number for number, result in results.items() if result["highest_round"] == highest_round
    ]
    assert "Bonferroni's method" in experiment["result"]["summary"]
    assert {result["evidence"]["trials"] for result in results.values()} == {3}


def test_an_audit_resumes_after_its_worker_is_killed(start_cluster):
    cluster = start_cluster("--checkpoint-seconds=0.1")
    worker = cluster.start_worker()
    # The sample budget ends the audit. On a loaded host, a short time budget would expire before the kill.
    budget = "training: {samples: 4e5, max_seconds: 600}"
    experiment = cluster.cli.submit(
        f"seed: 1\naudit: {{cipher: simon32/64}}\n{budget}\nevaluation: {{test_samples: 2e4}}"
    )
    wait_until(lambda: "Stage 1" in cluster.cli("logs", experiment).stdout, timeout_seconds=300, interval_seconds=0.25)
    pause_trials_when(lambda: "Stage 3" in cluster.cli("logs", experiment).stdout, worker.pid)
    worker.send_signal(signal.SIGKILL)
    cluster.start_worker()

    [trial] = cluster.cli.run_json("watch", experiment)["trials"]
    assert trial["attempts"] == 2
    assert trial["result"]["highest_round"] >= 6
    log = cluster.cli("logs", experiment).stdout
    assert "Resuming after step" in log
    assert log.count("Stage 1,") == 1
    steps = [int(event["metric"]["step"]) for event in cluster.cli.run_json("metrics", experiment)]
    assert steps == sorted(set(steps))


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (("spek32/64",), 'did you mean "speck32/64"'),
        (("gimli", "--related-key"), "gimli is a permutation"),
        (("tea", "--difference=0x0"), "must not be 0"),
        (("tea", "--set=training.patience=3"), "is not supported in an audit"),
        (("tea", "--seconds=0"), "training.max_seconds"),
    ],
)
def test_a_bad_audit_is_refused(cli, arguments, expected_error):
    assert expected_error in cli("audit", *arguments, status=2).stderr


@pytest.mark.parametrize(("model", "sample_count"), [("resnet", 60_000), ("mlp", 200_000)])
def test_a_multi_pair_result_also_reports_the_summed_single_pair_scores(cli, model, sample_count, tmp_path):
    spec = f"seed: 1\nmodel: {model}\ndifferential: {{cipher: speck32/64, rounds: 5, pairs: 4}}\n"
    spec += f"training: {{samples: {sample_count}, batch_size: 200}}\nevaluation: {{test_samples: 1e4, validations: 2}}"
    experiment = cli.run_json("run", spec=spec)
    result = experiment["result"]
    # No distinguisher reaches 0.93 with one pair.
    assert min(result["test"]["accuracy"], result["summed_pairs"]["accuracy"]) > 0.95
    assert "Adding up its scores for the single pairs gives 0.9" in result["summary"]

    x, y = generate_samples(tmp_path, spec, 2000)
    assert x.shape == (2000, 256)
    cli("score", experiment["id"], tmp_path / "samples.npz", "--out", tmp_path / "scores.npy")
    assert ((np.load(tmp_path / "scores.npy") > 0) == y).mean() > 0.95


def test_staged_training_outperforms_the_final_stage_alone(cli):
    spec = "seed: 1\ndifferential: {cipher: speck32/64, rounds: 6}\ntraining: {samples: 2000}\n"
    spec += "evaluation: {test_samples: 2e4, validations: 2}"
    assert cli.run_spec(spec)["test"]["accuracy"] < 0.6
    staged = cli.run_spec(spec, "differential.stages=[{rounds: 5, samples: 2e5}, {rounds: 6, samples: 1e5}]")
    assert staged["test"]["accuracy"] > 0.68
    assert staged["speed"]["train_samples"] == "302000"


def test_dbitnet_learns_a_related_key_difference(cli):
    spec = "seed: 1\nmodel: dbitnet\ntraining: {samples: 4e4}\nevaluation: {test_samples: 5000, validations: 2}\n"
    # The key word with the difference is first used in round 4, so only four rounds diffuse it.
    result = cli.run_spec(spec + "differential: {cipher: simon32/64, rounds: 7, key_difference: 0x0040000000000000}")
    assert result["test"]["accuracy"] > 0.95
    assert "key difference 0x0040000000000000 (raw features)" in result["summary"]
