"""The models and protocols of the three papers, each with a control that it must pass."""

import json

import numpy as np
import pytest
from harness import EXAMPLES, TINY_SPEC, generate_samples

SMALL_MODELS = ["resnet", "mlp", "cnn", "twin", {"lstm": {"cells": 32}}, {"lstm": {"cells": 32, "bidirectional": True}}]


def run_grid(cli, spec, grid, *settings):
    """Runs `spec` over `grid`, which has one parameter, and returns the result for each of its values."""
    flags = [f"--set={setting}" for setting in (*settings, f"sweep.grid={json.dumps(grid)}")]
    trials = cli.run_json("run", *flags, spec=spec)["trials"]
    [values] = grid.values()
    assert len(trials) == len(values)
    return [trial["result"] for trial in trials]


@pytest.mark.parametrize(
    "setting", ["siamese.loss=contrastive", "siamese.loss=cross_entropy", "siamese.second={cipher: {name: simon32/64}}"]
)
def test_a_siamese_network_memorizes_its_training_pairs_and_cannot_distinguish_a_full_cipher(cli, setting):
    result = cli.run_spec(EXAMPLES / "siamese.yaml", setting)
    assert result["verdict"] == "VERDICT_NOT_DISTINGUISHED"
    assert "design forces" in result["summary"]
    assert result["one_shot"]["training_accuracy"] > 0.9
    assert result["test"]["accuracy"] == pytest.approx(0.5, abs=0.06)
    assert result["one_shot"]["game"]["advantage"] == pytest.approx(0, abs=0.01)


def test_a_siamese_network_distinguishes_a_weak_cipher_and_validates_every_ten_epochs(cli):
    experiment = cli.run_json("run", spec=EXAMPLES / "siamese-control.yaml")
    assert experiment["result"]["verdict"] == "VERDICT_DISTINGUISHED"
    assert experiment["result"]["test"]["accuracy"] > 0.9
    points = [event["metric"] for event in cli.run_json("metrics", experiment["id"])]
    assert [p["samples"] for p in points if "validation_accuracy" in p["values"]] == ["100000", "200000"]
    assert "Pseudo-R" in cli("get", experiment["id"]).stdout


def test_a_key_independent_weakness_gives_an_advantage_in_the_game(cli):
    settings = ("siamese.first.cipher.keys=random", "siamese.pool_samples=0", "training={samples: 1e5}")
    assert cli.run_spec(EXAMPLES / "siamese-control.yaml", *settings)["one_shot"]["game"]["advantage_low"] > 0.25


def test_a_chain_of_ciphers_is_a_source(cli):
    assert cli.run_spec(EXAMPLES / "siamese-chain.yaml", "training.samples=1e5")["test"]["accuracy"] > 0.9


def test_generate_writes_pairs_and_whether_they_are_similar(tmp_path):
    spec = "seed: 1\nsiamese: {first: {cipher: {name: simon32/64, rounds: 1, key: 0x0, plaintexts: counter}}}"
    x, y = generate_samples(tmp_path, spec, 1001)
    # One round of Simon moves the counter's left word, which is zero, to the right.
    from_cipher = ~x.reshape(1001, 2, 2, 16)[:, :, 1].any(axis=2)
    assert np.array_equal(y, from_cipher[:, 0] == from_cipher[:, 1])


def test_each_mind_crypt_network_distinguishes_two_rounds(cli):
    settings = ("differential.rounds=2", "training.samples=3e4", "evaluation.validations=2")
    assert all(
        result["test"]["accuracy"] > 0.95 for result in run_grid(cli, TINY_SPEC, {"model": SMALL_MODELS}, *settings)
    )


@pytest.mark.parametrize(
    "kind",
    [
        "differential: {cipher: simon96/96, rounds: 1}",
        "indistinguishability: {cipher: speck48/72, mode: ecb}",
        "siamese: {first: {cipher: {name: speck128/128, rounds: 1, key: 0x1, plaintexts: counter}}, games: 10}",
    ],
)
def test_every_classifier_works_with_every_kind_at_other_block_sizes(cli, kind):
    spec = f"seed: 1\n{kind}\ntraining: {{samples: 2e4}}\nevaluation: {{test_samples: 500}}"
    for result in run_grid(cli, spec, {"model": SMALL_MODELS}):
        assert result["test"]["accuracy"] > 0.8, result["spec"]["model"]


def test_every_activation_and_optimizer_learns(cli):
    cnn = "model.cnn={stride: 2, dropout: 0.05, dense_dropout: 0.1, dense: 64, dense_layers: 2}"
    for grid in (
        {"model.cnn.activation": ["softsign", "elu", "selu", "relu", "tanh"]},
        {"training.optimizer": ["rmsprop", "adagrad", "adam", "adamax", "nadam", "sgd"]},
    ):
        results = run_grid(cli, TINY_SPEC, grid, cnn, "differential.rounds=1", "training.samples=1e5")
        assert all(result["test"]["accuracy"] > 0.8 for result in results)
        assert len({result["test"]["mse"] for result in results}) == len(results)


def test_early_stopping_ends_a_run_that_does_not_improve_and_is_recorded(cli):
    result = cli.run_spec(EXAMPLES / "mind-crypt-cnn.yaml", "training.samples=5120")
    # The full run has 100 epochs of 10 steps, and five validations without improvement take at least six epochs.
    assert 60 <= int(result["spec"]["training"]["max_steps"]) < 500
    assert cli.run_spec(json.dumps(result["spec"]))["test"] == result["test"]


def test_a_model_that_is_invalid_or_exceeds_memory_is_rejected(cli):
    assert "model.cnn.pool_size: layer 5" in cli("run", "--set", "model.cnn.layers=5", spec=TINY_SPEC, status=2).stderr
    huge = ("--set=model.lstm={cells: 1024, layers: 9}", "--set=training={batch_size: 1e6}")
    error = cli("run", *huge, "--set=differential.cipher=speck128/128", spec=TINY_SPEC, status=1).stderr
    assert "training.batch_size: the trial needs about" in error


@pytest.mark.parametrize(
    ("generator", "max_mse"),
    [
        ("power_map: {}", 0.00026),
        ("lcg: {multiplier: 421, increment: 17, modulus: 4294967296}", 0.00026),
        # The logistic map is smooth, and its values reach both 0 and 1.
        ("logistic_map: {}", 1e-7),
    ],
)
def test_grids_forecast_a_generator(cli, generator, max_mse):
    result = cli.run_spec(f"seed: 1\nregression: {{{generator}}}\ntraining: {{epochs: 15}}")
    assert result["verdict"] == "VERDICT_DISTINGUISHED"
    assert result["test"]["circular_mse"] <= result["test"]["mse"] < max_mse
    assert sum(result["fit"]["error_histogram"]) == result["test"]["samples"]


# The simplified network learns slowly and from left to right, as the paper says.
@pytest.mark.parametrize(("preset", "max_mse_fraction"), [("original", 0.25), ("simplified", 0.8)])
def test_the_papers_networks_learn(cli, preset, max_mse_fraction):
    spec = "seed: 1\nregression: {logistic_map: {}, sequence_length: 5e4}\nevaluation: {test_samples: 1e4}"
    result = cli.run_spec(spec, f"model.forecast.preset={preset}", "training={epochs: 6, batch_size: 100}")
    assert result["test"]["mse"] < result["fit"]["constant_mse"] * max_mse_fraction


def test_a_generated_regression_sequence_matches_numpy(tmp_path):
    x, y = generate_samples(tmp_path, "seed: 1\nregression: {}", 5000)
    base = x + np.pi
    assert np.array_equal(y, base * base * base * base * base % 1)
    assert np.array_equal(x[1:], y[:-1])
