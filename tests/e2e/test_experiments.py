"""The verdicts of the example specs, and the reproducibility of results."""

import json

import pytest
from harness import DIFFERENTIAL_SPEC, EXAMPLES, TINY_SPEC

SMALL_BUDGET = ("training.samples=2e5", "training.batch_size=200", "evaluation.test_samples=1e5")


def test_five_rounds_of_speck_are_distinguished(cli):
    # A tenth of the example's budget gives about 0.919. tests/deploy/test_install.py runs the full budget.
    settings = ("training={samples: 1e6, batch_size: 500}", "evaluation={test_samples: 1e5, validation_samples: 5000}")
    result = cli.run_spec(EXAMPLES / "differential.yaml", *settings)
    assert result["verdict"] == "VERDICT_DISTINGUISHED"
    assert 0.905 <= result["test"]["accuracy"] < 0.931


def test_the_full_cipher_is_not_distinguished(cli):
    result = cli.run_spec(EXAMPLES / "differential.yaml", "differential.rounds=22", *SMALL_BUDGET)
    assert result["verdict"] == "VERDICT_NOT_DISTINGUISHED"


def test_real_differences_are_harder_and_still_distinguished(cli):
    settings = ("differential.real_differences=true", "differential.rounds=4", *SMALL_BUDGET, "training.samples=1e6")
    result = cli.run_spec(EXAMPLES / "differential.yaml", *settings)
    assert result["verdict"] == "VERDICT_DISTINGUISHED"
    assert 0.6 < result["test"]["accuracy"] < 0.9


def test_a_hidden_iv_forces_chance_and_a_visible_one_does_not(cli):
    spec = EXAMPLES / "indistinguishability.yaml"
    hidden = cli.run_spec(spec, "indistinguishability.rounds=1", *SMALL_BUDGET)
    assert hidden["verdict"] == "VERDICT_NOT_DISTINGUISHED"
    assert "design forces" in hidden["summary"]
    visible = cli.run_spec(spec, "indistinguishability.rounds=1", "indistinguishability.iv_visible=true", *SMALL_BUDGET)
    assert visible["verdict"] == "VERDICT_DISTINGUISHED"
    assert visible["test"]["accuracy"] > 0.99


def test_short_ivs_are_memorized(cli):
    result = cli.run_spec(EXAMPLES / "memorization.yaml", "training.epochs=50")
    assert result["verdict"] == "VERDICT_MEMORIZED"
    assert result["overlap"]["seen_fraction"] == pytest.approx(0.0735, abs=0.003)
    assert result["overlap"]["lookup_accuracy"] == pytest.approx(0.5368, abs=0.002)
    assert result["test"]["accuracy"] > 0.52


def test_ecb_is_broken(cli):
    result = cli.run_spec(EXAMPLES / "indistinguishability.yaml", "indistinguishability.mode=ecb", *SMALL_BUDGET)
    assert (result["verdict"], result["test"]["accuracy"]) == ("VERDICT_MEMORIZED", 1)
    assert "ECB is broken" in result["summary"]


def test_epochs_of_new_samples_equal_one_longer_epoch(cli):
    results = [
        cli.run_spec(TINY_SPEC, f"training={{samples: {20_000 // epoch_count}, epochs: {epoch_count}}}")
        for epoch_count in (1, 4)
    ]
    assert results[0]["test"] == results[1]["test"]


@pytest.mark.parametrize(
    "settings",
    [
        ["differential.cipher=simon48/72", "model.resnet={depth: 2, filters: 15, kernel_size: 4, dense: [33]}"],
        ["differential.cipher=speck128/256", "training.batch_size=77"],
        ["differential.cipher=speck96/96", "model=mlp", "training.precision=float32"],
        [
            "training={samples: 1e4, epochs: 3, reuse_samples: true, loss: mse, optimizer: adam, l2: 1e-5}",
            "training.schedule=cyclic",
        ],
    ],
)
def test_other_block_sizes_models_and_training_settings_learn(cli, settings):
    assert cli.run_spec(TINY_SPEC, *settings)["test"]["accuracy"] > 0.75


def test_each_trial_of_a_grid_has_its_own_verdict(cli, tmp_path):
    spec = TINY_SPEC + "sweep: {grid: {differential.rounds: [3, 22]}}"
    experiment = cli.run_json("run", spec=spec)
    assert [(trial["parameters"], trial["result"]["verdict"]) for trial in experiment["trials"]] == [
        ({"differential.rounds": 3}, "VERDICT_DISTINGUISHED"),
        ({"differential.rounds": 22}, "VERDICT_NOT_DISTINGUISHED"),
    ]
    assert "1 DISTINGUISHED, 1 NOT_DISTINGUISHED" in experiment["result"]["summary"]
    cli("download", experiment["id"], "--out", tmp_path)
    assert cli.run_spec(tmp_path / "trial-1/recorded-spec.yaml")["test"] == experiment["trials"][0]["result"]["test"]


def test_a_sweeps_summary_says_where_the_design_forces_chance(cli):
    sweep = "sweep={grid: {indistinguishability.iv_visible: [false, true]}, repeats: 2}"
    result = cli.run_spec(
        EXAMPLES / "indistinguishability.yaml", "training.samples=1e4", "evaluation.test_samples=1e4", sweep
    )
    assert "In 2 trials: The design forces chance" in result["summary"]


def test_an_odd_filter_count_is_recorded_as_float32(cli):
    assert cli.run_spec(TINY_SPEC, "model.resnet.filters=15")["provenance"]["precision"] == "PRECISION_FLOAT32"


def get_deterministic_fields(experiment):
    """Returns the result without its timings, and the checksum of the weights."""
    return experiment["result"] | {"speed": None}, experiment["trials"][0]["artifacts"][0]["sha256"]


def test_a_seed_repeats_bit_for_bit_and_another_does_not(cli):
    first, second, other = (cli.run_json("run", "--set", f"seed={seed}", spec=TINY_SPEC) for seed in (7, 7, 8))
    assert get_deterministic_fields(first) == get_deterministic_fields(second)
    assert first["result"]["test"] != other["result"]["test"]


@pytest.mark.parametrize("training", ["{max_seconds: 2}", "{max_seconds: 1, samples: 1e9}"])
def test_a_timed_run_records_a_spec_that_repeats_it(cli, training):
    unseeded = DIFFERENTIAL_SPEC.replace("seed: 1", "").replace("rounds: 3", "rounds: 5")
    timed = cli.run_json("run", spec=f"{unseeded}training: {training}\nevaluation: {{test_samples: 2e4}}")
    assert "max_seconds" not in timed["result"]["spec"]["training"]
    assert get_deterministic_fields(
        cli.run_json("run", spec=json.dumps(timed["result"]["spec"]))
    ) == get_deterministic_fields(timed)


def test_a_sweeps_summary_reports_too_few_test_samples(cli):
    result = cli.run_spec(TINY_SPEC, "training.samples=200", "evaluation.test_samples=10", "sweep.repeats=2")
    assert "In 2 trials the test is too short to show anything, and needs up to 11 unseen" in result["summary"]
