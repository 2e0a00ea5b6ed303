"""Cipher plug-ins: compilation, validation, scheduling, and faults during a trial."""

import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import EXAMPLES, TINY_SPEC, Cli, wait_until

TOY_SOURCE = (EXAMPLES / "plugin/toy.c").read_text()
TOY_SPEC = "seed: 1\ndifferential: {cipher: toy, rounds: 3, difference: 0x1}\n"
TOY_SPEC += "training: {samples: 5e4}\nevaluation: {test_samples: 5000}\n"
FIRST_STATEMENT = "  uint16_t left = (uint16_t)block[0];"


def compile_plugin(directory, old="", new="", name="toy"):
    """Compiles the example plug-in with the first `old` replaced by `new`, and returns the library's path."""
    assert old in TOY_SOURCE
    directory.mkdir(exist_ok=True)
    (directory / "discern_cipher.h").write_text(Cli()("header").stdout)
    (directory / f"{name}.c").write_text(TOY_SOURCE.replace(old, new, 1))
    compiler = Path(sys.executable).with_name("cc")
    subprocess.run([compiler, "-O2", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so"], cwd=directory, check=True)
    return directory / f"{name}.so"


def compile_plugin_with_statement(directory, statement, name="toy"):
    """Compiles the example plug-in with `statement` inserted at the start of its encryption function."""
    return compile_plugin(directory, FIRST_STATEMENT, statement + FIRST_STATEMENT, name)


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_c_file_is_audited_on_a_local_service_that_is_already_running(local, tmp_path):
    local.run_spec(TINY_SPEC)
    library = compile_plugin(tmp_path)
    settings = ("--set=training={samples: 4e5}", "--set=evaluation.test_samples=2e4")
    experiment = local.run_json("audit", "toy", "--plugin", library, *settings)

    assert 4 <= experiment["result"]["highest_round"] < 16
    assert experiment["result"]["provenance"]["plugins"] == {"toy": compute_sha256(library)}
    assert "(raw features and the pair's XOR)" in experiment["result"]["summary"]
    assert [row["id"] for row in local.run_json("list", "--cipher=toy")] == [experiment["id"]]
    # The name alone is rejected, because it could select an outdated library. A recorded spec has the SHA-256.
    assert "unknown cipher" in local("run", spec=TOY_SPEC, status=2).stderr
    local("download", experiment["id"], "--out", tmp_path)
    library.write_bytes(library.read_bytes() + b"edited")
    mismatch = local("check", "--plugin", library, spec=tmp_path / "recorded-spec.yaml", status=2)
    assert "not the plug-in that the spec records" in mismatch.stderr
    library.unlink()
    assert local.run_spec(tmp_path / "recorded-spec.yaml")["test"] == experiment["result"]["test"]


def test_a_plugin_has_no_default_difference(tmp_path):
    error = Cli()("check", "--plugin", compile_plugin(tmp_path), spec="differential: {cipher: toy}", status=2).stderr
    assert "differential.difference: is required" in error
    assert "discern audit toy" in error


def test_a_plugins_ecb_ciphertext_matches_its_test_vector(tmp_path):
    spec = (
        "seed: 1\nindistinguishability: {cipher: toy, mode: ecb, key: 0x1918111009080100, messages: [0x6574694c, 0x1]}"
    )
    Cli()("generate", "--plugin", compile_plugin(tmp_path), "--samples=300", "--out", tmp_path / "x.npz", spec=spec)
    with np.load(tmp_path / "x.npz") as arrays:
        [ciphertext] = {np.packbits(row).tobytes().hex() for row in arrays["x"][arrays["y"] == 0]}
    assert f'"6574694c", "{ciphertext}"' in TOY_SOURCE


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        (".abi = DISCERN_CIPHER_ABI", ".abi = 2", "is for ABI version 2, and this discern has 1"),
        ("discern_plugin =", "other =", "does not define discern_plugin"),
        ('"toy"', '"speck32/64"', "is the name of a built-in cipher"),
        (".word_bits = 16", ".word_bits = 12", "word_bits: must be 8, 16"),
        (".vector_count = 1", ".vector_count = 0", "has no test vector"),
        ("left, 5", "left, 6", "fails its test vector 1: it gives 0x"),
        ("block[0] = left", "block[0] = left | 0x10000", "gives words of more than 16 bits"),
        (
            FIRST_STATEMENT,
            "static int calls; if (rounds == 3) block[0] ^= ++calls & 0xff;" + FIRST_STATEMENT,
            "is not deterministic",
        ),
        (
            FIRST_STATEMENT,
            "if (rounds == 7) *(volatile int*)0 = 1;" + FIRST_STATEMENT,
            "crashes: the inspection process was killed",
        ),
        (
            FIRST_STATEMENT,
            "for (volatile int i = 0; rounds == 9;) i = !i;" + FIRST_STATEMENT,
            "hangs: it did not return within 5 seconds",
        ),
    ],
)
def test_a_faulty_plugin_is_refused_by_name(tmp_path, old, new, expected_error):
    library = compile_plugin(tmp_path, old, new)
    error = Cli()("check", "--plugin", library, spec=TOY_SPEC, status=2).stderr
    assert f"the plug-in {library} " in error
    assert expected_error in error


def test_a_file_that_is_no_library_or_is_not_used_is_refused(tmp_path):
    library = compile_plugin(tmp_path)
    assert "cc -O2 -shared" in Cli()("check", "--plugin", tmp_path / "toy.c", spec=TOY_SPEC, status=2).stderr
    assert "is called toy" in Cli()("check", "--plugin", library, spec=TINY_SPEC, status=2).stderr


def test_trials_go_to_the_worker_with_the_same_plugin_and_a_client_sends_no_code(cluster, tmp_path):
    cli = cluster.cli
    library = compile_plugin(tmp_path / "plugins")
    compile_plugin_with_statement(tmp_path / "plugins", "*(volatile int*)0 = 1;", "broken")
    assert "never sends code" in cli("run", "--plugin", library, spec=TOY_SPEC, status=2).stderr
    cluster.start_worker()
    with (tmp_path / "log").open("w") as log:
        cluster.start_worker("--plugins", library.parent, stderr=log)
    wait_until(lambda: len(cli.run_json("workers")) == 2)
    assert "broken.so crashes" in (tmp_path / "log").read_text()
    [owner] = [worker for worker in cli.run_json("workers") if worker["plugins"]]
    assert [plugin["sha256"] for plugin in owner["plugins"]] == [compute_sha256(library)]

    experiment = cli.run_json("run", spec=TOY_SPEC + "sweep: {repeats: 3}")
    assert experiment["result"]["verdict"] == "VERDICT_DISTINGUISHED"
    assert cli("logs", experiment["id"]).stdout.count(f"Started by {owner['name']}") == 3

    description = owner["plugins"][0]
    waiting = cli.submit(TOY_SPEC + f"plugins: [{description | {'sha256': 'a' * 64}}]")
    assert "no connected worker has the plug-in toy (SHA-256 aaaa" in " ".join(cli("get", waiting).stdout.split())
    assert "do not match" in cli("run", spec=TOY_SPEC + f"plugins: [{description | {'key_words': 1}}]", status=1).stderr

    compile_plugin_with_statement(library.parent, "if (rounds > 99) return;", "newer")
    wait_until(lambda: any(len(worker["plugins"]) == 2 for worker in cli.run_json("workers")))
    assert "copy the one that you mean" in cli("run", spec=TOY_SPEC, status=2).stderr


@pytest.mark.parametrize(
    ("fault", "expected_error"),
    [("*(volatile int*)0 = 1;", "signal 11"), ("for (volatile int i = 0;;) i = !i;", "hung")],
)
def test_a_plugin_that_fails_in_a_trial_is_named_and_the_worker_survives(cluster, tmp_path, fault, expected_error):
    library = compile_plugin_with_statement(tmp_path, "if (rounds == 3 && (block[0] & 0xfff) == 7) " + fault)
    cluster.start_worker("--plugins", library.parent, "--hang-seconds=3")
    wait_until(lambda: cluster.cli.run_json("workers"))

    error = cluster.cli("run", spec=TOY_SPEC, status=1).stderr
    assert f"with the plug-in toy (SHA-256 {compute_sha256(library)[:12]}) loaded" in error
    assert expected_error in error
    assert cluster.cli.run_json("get", "1")["trials"][0]["attempts"] == 1
    assert cluster.cli.run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"
