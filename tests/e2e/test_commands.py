"""The commands' output and usage errors. Where possible, an independent implementation checks the output."""

import csv
import hashlib
import subprocess

import numpy as np
import pytest
from harness import BIN, EXAMPLES, TINY_SPEC, Cli, generate_samples
from scipy.stats import binomtest

offline = Cli()


@pytest.fixture(scope="module")
def finished(cli):
    return cli.run_json("run", "--set", 'name="tiny \\e[2J"', "--set", "differential.features=raw", spec=TINY_SPEC)


def encrypt_speck32(key, left, right, rounds):
    """A reference implementation of Speck32/64, from its specification."""

    def apply_round(x, y, k):
        x = ((x >> 7 | x << 9) + y) & 0xFFFF ^ k
        return x, (y << 2 | y >> 14) & 0xFFFF ^ x

    *schedule, k = key
    for i in range(rounds):
        left, right = apply_round(left, right, k)
        word, k = apply_round(schedule.pop(), k, i)
        schedule.insert(0, word)
    return left, right


def test_generate_writes_the_ciphertexts_that_the_spec_describes(tmp_path):
    spec = "seed: 3\nindistinguishability: {cipher: speck32/64, rounds: 7, key: 1918 1110 0908 0100, iv_visible: true}"
    x, y = generate_samples(tmp_path, spec, "5e3")
    assert (x.dtype, x.shape, y.dtype, y.shape) == (np.uint8, (5000, 64), np.uint8, (5000,))
    iv_left, iv_right, *ciphertext = np.packbits(x, axis=1).view(">u2").astype(np.int64).T
    assert np.array_equal(encrypt_speck32([0x1918, 0x1110, 0x0908, 0x0100], iv_left, iv_right ^ y, 7), ciphertext)
    assert np.array_equal(generate_samples(tmp_path, spec, 77)[0], x[:77])


def test_generate_leaves_out_derived_features(tmp_path):
    assert generate_samples(tmp_path, "differential: {cipher: simon48/96}", 10)[0].shape == (10, 96)
    offline("generate", "--samples", "10", "--out", tmp_path / "no/such.npz", spec=TINY_SPEC, status=2)


def test_the_result_is_complete_and_agrees_with_scipy(finished):
    result = finished["result"]
    assert finished["trials"][0]["result"] == result
    assert "resnet" not in finished["spec"].get("model", {})
    assert result["spec"]["model"]["resnet"]["filters"] == 32
    assert result["spec"]["seed"] == "1"
    assert result["speed"]["device"] == "cpu"
    assert result["provenance"]["code_version"] == offline("--version").stdout.strip()
    assert {"libtorch", "highway"} <= result["provenance"]["libraries"].keys()

    test = result["test"]
    expected = binomtest(round(test["accuracy"] * test["samples"]), test["samples"]).proportion_ci()
    assert (test["accuracy_low"], test["accuracy_high"]) == pytest.approx((expected.low, expected.high))


def test_downloaded_weights_have_their_checksum(cli, finished, tmp_path):
    cli("download", finished["id"], "--out", tmp_path)
    content = (tmp_path / "weights.safetensors").read_bytes()
    assert hashlib.sha256(content).hexdigest() == finished["trials"][0]["artifacts"][0]["sha256"]


def test_metrics_are_the_same_in_every_format(cli, finished):
    points = [event["metric"] for event in cli.run_json("metrics", finished["id"])]
    rows = list(csv.DictReader(cli("metrics", finished["id"], "--format", "CSV").stdout.splitlines()))
    for name in ("loss", "validation_accuracy", "samples_per_second"):
        assert [float(row[name]) if row[name] else None for row in rows] == [p["values"].get(name) for p in points]
    best = max(point["values"].get("validation_accuracy", 0) for point in points)
    assert finished["result"]["validation"]["accuracy"] == best
    assert len(cli("metrics", finished["id"]).stdout.splitlines()) == 1 + len(points)


def test_control_characters_in_names_are_escaped(cli, finished):
    for command in (["list"], ["get", finished["id"]]):
        assert "tiny \\x1b[2J" in cli(*command).stdout
    assert "\x1b" not in offline("check", spec='name: "\\e[2J"\n' + TINY_SPEC).stdout


def test_an_unknown_id_is_bad_input(cli):
    for command in ("get", "watch", "cancel", "metrics", "logs"):
        assert "no experiment 999" in cli(command, "999", status=2).stderr
    cli("get", "seven", status=2)


def test_an_unknown_command_is_named_and_a_similar_one_is_suggested():
    error = offline("tabel", status=2).stderr
    assert '"tabel"' in error
    assert 'did you mean "table"' in error


@pytest.mark.parametrize("command_prefix", [(), ("help",), ("audit",)], ids=["command", "help topic", "cipher"])
def test_a_name_that_is_similar_to_none_gets_no_suggestion(local, command_prefix):
    error = local(*command_prefix, "qqqqqq", status=2).stderr
    assert '"qqqqqq"' in error
    assert "did you mean" not in error


def test_the_help_command_prints_the_same_text_as_the_help_flag():
    output = offline("help", "audit").stdout
    assert "--related-key" in output
    assert output == offline("audit", "--help").stdout


def test_the_error_for_an_unknown_cipher_mentions_the_plugin_flag(cli):
    for completed in (
        offline("check", spec="differential: {cipher: mycipher}", status=2),
        cli("audit", "mycipher", status=2),
    ):
        assert 'unknown cipher "mycipher"' in completed.stderr
        assert "--plugin" in completed.stderr


def test_get_and_download_select_one_trial_by_id_and_number(cli, tmp_path):
    experiment = cli.run_json("run", spec=TINY_SPEC + "sweep: {grid: {differential.rounds: [22, 3]}}")
    for trial in experiment["trials"]:
        assert cli.run_json("get", f"{experiment['id']}/{trial['number']}") == trial
    assert "NOT_DISTINGUISHED" in cli("get", f"{experiment['id']}/1").stdout
    output = cli("get", f"{experiment['id']}/2").stdout
    assert "DISTINGUISHED" in output
    assert "NOT_DISTINGUISHED" not in output

    def read_files(directory):
        return {path.name: path.read_bytes() for path in directory.iterdir()}

    cli("download", experiment["id"], "--out", tmp_path / "all")
    cli("download", f"{experiment['id']}/2", "--out", tmp_path / "single")
    assert read_files(tmp_path / "single").keys() == {"weights.safetensors", "recorded-spec.yaml"}
    assert read_files(tmp_path / "single") == read_files(tmp_path / "all/trial-2")

    cli("get", f"{experiment['id']}/3", status=2)
    cli("download", f"{experiment['id']}/3", "--out", tmp_path / "missing", status=2)
    assert not (tmp_path / "missing").exists()


def test_check_is_idempotent_and_warns_of_a_forced_result():
    printed = offline("check", spec=EXAMPLES / "indistinguishability.yaml").stdout
    assert "rounds: 22" in printed
    assert "indistinguishability.iv_visible" in printed
    assert offline("check", spec="\ufeff" + printed.replace("\n", "\r\n")).stdout == printed
    assert "forces" not in offline("check", "--set", "indistinguishability.iv_visible=true", spec=printed).stdout


def test_every_example_is_valid_and_every_command_has_an_example():
    examples = list(EXAMPLES.glob("*.yaml"))
    assert EXAMPLES / "differential.yaml" in examples
    for example in examples:
        assert offline.run_json("check", spec=example)["evaluation"]["alpha"] == 0.001
    for command in ("run", "submit", "evaluate", "score", "watch", "get", "list", "cancel", "download", "generate"):
        assert f"Example:\n  discern {command} " in offline(command, "--help").stdout
    vectors = (EXAMPLES.parent / "tests/vectors/ciphers.csv").read_text().splitlines()
    listed = {cipher["name"] for cipher in offline.run_json("catalog")["ciphers"]}
    assert listed == {line.partition(",")[0] for line in vectors[1:]}


def test_only_the_worker_links_libtorch_and_only_the_server_sqlite():
    def links_library(program, library):
        return library in subprocess.run(["ldd", BIN / program], capture_output=True, text=True, check=True).stdout

    programs = ("discern", "discern-server", "discern-worker")
    assert [links_library(program, "libtorch") for program in programs] == [False, False, True]
    assert [links_library(program, "libsqlite") for program in programs] == [False, True, False]
