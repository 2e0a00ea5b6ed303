"""Evaluation, warm starts and scoring with the weights of a finished experiment."""

import re
import shutil

import numpy as np
import pytest
import torch
from harness import EXAMPLES, ROOT, TINY_SPEC, Cli, generate_samples
from scipy.stats import mannwhitneyu


@pytest.fixture(scope="module")
def model(cli):
    return cli.run_json("run", "--set", "training.precision=float32", spec=TINY_SPEC)


def score_file(cli, model, path):
    cli("score", model, path, "--out", path.parent / "scores.npy")
    return np.load(path.parent / "scores.npy")


def test_evaluating_on_the_same_spec_gives_the_same_test(cli, model):
    result = cli.run_json("evaluate", model["id"], spec=TINY_SPEC)["result"]
    assert result["test"] == model["result"]["test"]
    assert result["speed"]["train_samples"] == "0"


def test_evaluating_on_other_rounds_and_test_sizes(cli, model):
    settings = ("--set=differential.rounds=22", "--set=evaluation.test_samples=777")
    result = cli.run_json("evaluate", *settings, model["id"], spec=TINY_SPEC)["result"]
    assert (result["verdict"], result["test"]["samples"]) == ("VERDICT_NOT_DISTINGUISHED", 777)


def test_a_warm_start_outperforms_random_initialization(cli, model):
    settings = ("seed=2", "differential.rounds=4", "training={samples: 1000}")
    warm = cli.run_spec(TINY_SPEC, f"start_from={model['id']}", *settings)
    assert warm["test"]["accuracy_low"] > cli.run_spec(TINY_SPEC, *settings)["test"]["accuracy_high"]


def test_a_model_that_is_missing_or_does_not_fit_is_refused(cli, model):
    assert "no experiment 999" in cli("evaluate", "999", spec=TINY_SPEC, status=2).stderr
    assert "has 1 trial" in cli("evaluate", f"{model['id']}/2", spec=TINY_SPEC, status=2).stderr
    wider = cli("evaluate", "--set=differential.cipher=speck64/96", model["id"], spec=TINY_SPEC, status=2)
    assert "reads 10 words of 16 bits" in wider.stderr
    sweep = TINY_SPEC + "sweep: {grid: {training.epochs: [1, 2]}}"
    assert "evaluate trains nothing" in cli("evaluate", model["id"], spec=sweep, status=2).stderr


def test_scores_match_the_python_example_in_the_docs(cli, model, tmp_path, monkeypatch):
    x, y = generate_samples(tmp_path, TINY_SPEC.replace("seed: 1", "seed: 2"), 20_001)
    scores = score_file(cli, model["id"], tmp_path / "samples.npz")
    assert (scores.dtype, scores.shape) == (np.float32, (20_001,))
    auc = mannwhitneyu(scores[y == 1], scores[y == 0]).statistic / y.sum() / (len(y) - y.sum())
    assert auc == pytest.approx(model["result"]["test"]["roc_auc"], abs=0.01)

    cli("download", model["id"], "--out", tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/saved-models.md").read_text(), re.S)[1], namespace)
    assert torch.allclose(namespace["scores"], torch.from_numpy(scores), atol=1e-3)
    assert len(x) == len(namespace["scores"])


def test_scores_do_not_depend_on_dtype_layout_or_compression(cli, model, tmp_path):
    x, _ = generate_samples(tmp_path, TINY_SPEC, 300)
    expected = score_file(cli, model["id"], tmp_path / "samples.npz")
    path = tmp_path / "other.npz"
    for write_file in (
        lambda: np.savez_compressed(path, y=x[:, 0], X=np.asfortranarray(x.astype(bool))),
        lambda: np.savez(path, x.astype(">i8")),
        lambda: np.savez(path, x=x.astype(np.float16)),
    ):
        write_file()
        assert np.array_equal(score_file(cli, model["id"], path), expected)
    np.save(tmp_path / "one.npy", x[7].astype(np.float64))
    assert np.array_equal(score_file(cli, model["id"], tmp_path / "one.npy"), expected[7:8])


def test_an_invalid_file_is_rejected_with_the_cause_and_nothing_is_written(cli, model, tmp_path):
    path = tmp_path / "bad.npz"
    bits = np.zeros((9, 64), np.int8)
    signs = bits.copy()
    signs[4, 5] = -1

    def write_corrupt_file(transform):
        np.savez(path, x=bits)
        path.write_bytes(transform(path.read_bytes()))

    for write_file, expected_error in (
        (lambda: np.savez(path, x=bits[:, :32]), "shape (9, 32), and the model reads (samples, 64)"),
        (lambda: np.savez(path, x=np.asfortranarray(signs)), "has -1 at [4, 5]"),
        (lambda: np.savez(path, x=bits + np.nan), "has nan at [0, 0]"),
        (lambda: np.savez(path, x=bits[:0]), "has no samples"),
        (lambda: np.savez(path, x=bits.astype(object)), "holds Python objects"),
        (lambda: np.savez(path, a=bits, b=bits), 'has no array named "x"; it has "a", "b"'),
        (lambda: write_corrupt_file(lambda content: content[:-40]), "is truncated or corrupt"),
        (lambda: write_corrupt_file(lambda content: content[:500] + b"\1" + content[501:]), "is truncated or corrupt"),
        (lambda: path.write_bytes(b""), "holds no NumPy array"),
    ):
        write_file()
        assert expected_error in cli("score", model["id"], path, "--out", tmp_path / "scores.npy", status=2).stderr
        assert [file.name for file in tmp_path.iterdir()] == ["bad.npz"]


def test_siamese_models_score_pairs_and_regression_models_score_reals(cli, tmp_path):
    spec = EXAMPLES / "siamese-control.yaml"
    siamese = cli.run_json("run", "--set=siamese.loss=contrastive", "--set=training.epochs=3", spec=spec)
    _, y = generate_samples(tmp_path, spec, 10_000)
    accuracy = ((score_file(cli, siamese["id"], tmp_path / "samples.npz") > 0) == y).mean()
    assert accuracy == pytest.approx(siamese["result"]["one_shot"]["training_accuracy"])

    spec = "seed: 1\nregression: {logistic_map: {}, sequence_length: 1e4}\nevaluation: {test_samples: 100}"
    np.save(tmp_path / "x.npy", x := np.linspace(0, 1, 101))
    predictions = score_file(cli, cli.run_json("run", spec=spec)["id"], tmp_path / "x.npy")
    assert predictions == pytest.approx(4 * x * (1 - x), abs=0.01)


def test_a_format_1_state_directory_keeps_its_results_queue_and_weights(state):
    shutil.copytree(ROOT / "tests/vectors/format-1", state)
    cli = Cli("--state", state)
    stored = cli.run_json("get", "1")["result"]
    assert stored["test"]["accuracy"] == 0.5795
    assert cli.run_json("watch", "2")["state"] == "STATE_SUCCEEDED"
    spec = "seed: 1\ndifferential: {cipher: speck32/64, rounds: 2, real_differences: true}"
    reevaluated = cli.run_json("evaluate", "--set=evaluation.test_samples=2000", "1", spec=spec)["result"]
    assert reevaluated["test"]["mse"] == pytest.approx(stored["test"]["mse"], rel=1e-5)
