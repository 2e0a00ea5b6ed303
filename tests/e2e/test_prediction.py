"""Verdicts on generators and on users' data, through a server and a worker."""

import json
import subprocess

import numpy as np
import pytest
from harness import ENVIRONMENT, generate_samples

BUDGET_FLAGS = ("--set=training={samples: 5e4}", "--set=seed=1")


def generate_random_bytes(count):
    return np.random.default_rng(1).bytes(count)


@pytest.fixture
def predict_content(cli, tmp_path):
    """A function that runs `discern predict` on a file with `content`, and returns the result."""

    def run(content, *flags):
        (tmp_path / "data").write_bytes(content)
        return cli.run_json("predict", tmp_path / "data", *BUDGET_FLAGS, *flags)["result"]

    return run


def test_a_source_that_repeats_its_last_bit_is_predicted_as_often_as_it_does(predict_content):
    bits = (np.cumsum(np.random.default_rng(1).random(400_000) < 0.16) % 2).astype(np.uint8)
    result = predict_content(bits.tobytes())

    assert result["verdict"] == "VERDICT_DISTINGUISHED"
    assert result["test"]["accuracy"] == pytest.approx(0.84, abs=0.005)
    entropy_rate = -0.84 * np.log2(0.84) - 0.16 * np.log2(0.16)
    assert result["prediction"]["compression_ratio"] == pytest.approx(entropy_rate, abs=0.012)
    assert entropy_rate < result["prediction"]["min_entropy_bound"] < entropy_rate + 0.02
    assert "was read as symbols: 400,000 symbols of 1 bit." in result["summary"]
    assert predict_content(np.packbits(bits).tobytes())["test"] == result["test"]


@pytest.mark.parametrize(
    "content",
    [
        generate_random_bytes(100_000),
        (np.frombuffer(generate_random_bytes(100_000), np.uint32) >> 1).tobytes(),
        "\n".join(map(str, np.random.default_rng(1).integers(1, 7, 200_000))).encode(),
        "\n".join(f"{value:.6f}" for value in np.random.default_rng(1).random(200_000)).encode(),
    ],
    ids=["bytes", "31 bits in 32", "dice", "reals"],
)
def test_a_uniform_source_is_not_distinguished_in_any_format(predict_content, content):
    assert predict_content(content)["verdict"] == "VERDICT_NOT_DISTINGUISHED"


def test_a_biased_source_is_distinguished_but_not_predicted(predict_content):
    result = predict_content(np.packbits(np.random.default_rng(1).random(800_000) < 0.505).tobytes())
    assert result["verdict"] == "VERDICT_DISTINGUISHED"
    assert "is biased: a bit is 1 in 0.50" in result["summary"]
    assert result["prediction"]["predicted_p_value"] > 0.001


@pytest.mark.parametrize(("size", "repeat_count"), [(30_001, 10), (300_000, 2), (1, 50_000)])
def test_a_repeated_file_is_reported_as_repeating(predict_content, size, repeat_count):
    result = predict_content((generate_random_bytes(size) if size > 1 else b"\0") * repeat_count)
    assert (result["verdict"], result["overlap"]["seen_fraction"]) == ("VERDICT_MEMORIZED", 1)
    assert "repeats" in result["summary"]


def test_each_whole_stream_test_and_an_early_repeat_are_printed(cli, tmp_path):
    content = generate_random_bytes(20_000)
    (tmp_path / "data").write_bytes(content[:1000] + content[:5000] + bytes(9) + content[5000:])
    output = " ".join(
        cli("predict", tmp_path / "data", "--set=training={samples: 2000}", "--set=seed=1").stdout.split()
    )
    assert "DISTINGUISHED The output of" in output
    assert "Longest run fails" in output
    assert "Value counts passes" in output
    assert "Repeats a block of 8,00" in output
    assert "entropy" not in output


def test_a_pipes_word_size_is_detected_and_max_bytes_truncates_it(cli):
    source = [*cli.command, "generate", "-", "--out", "-"]
    with subprocess.Popen(source, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT) as generator:
        with generator.stdin:
            generator.stdin.write(b"seed: 1\nprediction: {generator: {name: java}}")
        run = cli.start("predict", "-", "--max-bytes=1e6", *BUDGET_FLAGS, stdin=generator.stdout)
        output = " ".join(run.communicate()[0].split())
        generator.stdout.close()
    assert "DISTINGUISHED The output of standard input is predictable, best by lagged sum" in output
    assert "32-bit words" in output
    assert "Only its first 1,000,000 bytes were read" in output


def test_the_network_alone_learns_a_generator(cli):
    spec = "seed: 1\nprediction: {generator: {name: lfsr, taps: [31, 28]}, length: 1e6, baselines: false}\n"
    result = cli.run_spec(spec + "training: {samples: 1e6}")
    assert [predictor["name"] for predictor in result["prediction"]["predictors"]] == ["network"]
    assert result["test"]["accuracy"] > 0.999


def test_a_file_is_stored_once_fetched_once_and_deleted_with_its_experiments(cluster, tmp_path):
    cli = cluster.cli
    worker = cluster.start_worker("--cache", tmp_path)
    (tmp_path / "data").write_bytes(generate_random_bytes(3_000_000))
    flags = (*BUDGET_FLAGS, "--set=evaluation.test_samples=1e4")
    first = cli.run_json("predict", tmp_path / "data", *flags)
    [stored] = cluster.state.glob("artifacts/data-*")
    content, inode = stored.read_bytes(), stored.stat().st_ino
    cli("cancel", cli.submit(json.dumps({"prediction": {"file": {"path": str(tmp_path / "data")}}})))
    assert stored.stat().st_ino == inode
    # Corrupt the server's copy, so that the next trial would fail if the worker did not use its cache.
    stored.write_bytes(bytes(len(content)))
    cli("download", first["id"], "--out", tmp_path / "saved")
    assert cli.run_spec(tmp_path / "saved/recorded-spec.yaml")["test"] == first["result"]["test"]
    assert cli.run_json("predict", tmp_path / "data", *flags)["result"]["test"] == first["result"]["test"]
    assert stored.read_bytes() == content

    for experiment in cli.run_json("list"):
        cli("delete", experiment["id"])
    (tmp_path / "data").unlink()
    assert "the server has no such data" in cli("run", spec=tmp_path / "saved/recorded-spec.yaml", status=2).stderr
    worker.kill()
    assert not list(tmp_path.glob("discern-*"))


def test_a_grid_may_range_over_files_and_generators(cli, tmp_path):
    (tmp_path / "good").write_bytes(generate_random_bytes(50_000))
    (tmp_path / "poor").write_bytes(bytes(byte | byte >> 4 for byte in generate_random_bytes(50_000)))
    sources = [{"file": {"path": str(tmp_path / name)}} for name in ("good", "poor")]
    sources.append({"generator": {"name": "minstd"}, "length": 10_000})
    trials = cli.run_json("run", *BUDGET_FLAGS, spec=f"sweep: {{grid: {{prediction: {sources}}}}}")["trials"]
    assert [trial["result"]["verdict"] for trial in trials] == [
        "VERDICT_NOT_DISTINGUISHED",
        *["VERDICT_DISTINGUISHED"] * 2,
    ]


def test_a_labelled_set_is_learnt_and_its_repeated_rows_count_as_seen(cli, tmp_path):
    spec = f"seed: 1\nclassification: {{file: {{path: {tmp_path}/samples.npz}}}}\ntraining: {{epochs: 5}}"
    generate_samples(tmp_path, "seed: 1\ndifferential: {cipher: speck32/64, rounds: 3}", 20_000)
    trained = cli.run_json("run", spec=spec)
    assert trained["result"]["overlap"]["unseen_accuracy"] > 0.95
    assert trained["result"]["test"]["samples"] == 4000
    tested = cli.run_json("evaluate", trained["id"], spec=spec)["result"]
    assert tested["test"]["samples"] == 20_000
    overlap = tested["overlap"]
    assert overlap["seen_fraction"] - overlap["near_duplicate_fraction"] == pytest.approx(0.8)
    assert overlap["unseen_samples"] > 3600

    random = np.random.default_rng(1)
    x, y = random.integers(0, 2, (1000, 64)), random.integers(0, 2, 1000)
    np.savez(tmp_path / "samples.npz", x=np.tile(x, (10, 1)), y=np.tile(y, 10))
    assert cli.run_spec(spec)["verdict"] == "VERDICT_MEMORIZED"
    # 90% of the rows have class 1 and a few rows repeat. Predicting the majority class must not count as
    # DISTINGUISHED or MEMORIZED.
    x = random.integers(0, 2, (10_000, 24))
    np.savez(tmp_path / "samples.npz", x=x, y=random.random(10_000) < 0.9)
    result = cli.run_spec(spec)
    assert result["overlap"]["seen_fraction"] > 0
    assert result["verdict"] == "VERDICT_NOT_DISTINGUISHED"


def test_a_stream_serves_a_regression_and_a_siamese_experiment(cli, tmp_path):
    values = [0.3]
    while len(values) < 30_000:
        values.append(3.99 * values[-1] * (1 - values[-1]))
    np.savetxt(tmp_path / "map.csv", values)
    for source in (
        f"file: {{path: {tmp_path}/map.csv}}",
        "generator: {name: lcg, multiplier: 5, increment: 1, modulus: 0}",
    ):
        result = cli.run_spec(
            f"seed: 1\nregression: {{{source}, sequence_length: 2e4}}\nevaluation: {{test_samples: 5000}}"
        )
        assert (result["verdict"], result["test"]["mse"] < 0.003) == ("VERDICT_DISTINGUISHED", True)

    (tmp_path / "biased").write_bytes(np.packbits(np.random.default_rng(1).random(4_000_000) < 0.6).tobytes())
    siamese_prefix = (
        "seed: 1\ntraining: {samples: 1e5}\nsiamese: {second: {generator: {name: chacha20}}, sequences: 3e4, first: "
    )
    assert cli.run_spec(siamese_prefix + f"{{file: {{path: {tmp_path}/biased}}}}}}")["test"]["accuracy"] > 0.7
    assert cli.run_spec(siamese_prefix + "{generator: {name: pcg32}}}")["verdict"] == "VERDICT_NOT_DISTINGUISHED"
