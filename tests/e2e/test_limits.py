"""A client with 256 MiB of memory and 10 seconds of CPU time rejects oversized input, and states the cause."""

import resource
import subprocess

import numpy as np
import pytest
from harness import DIFFERENTIAL_SPEC, ENVIRONMENT, TINY_SPEC, Cli

# The "billion laughs" document: ten levels of YAML aliases, which expand to 9^10 values.
NESTED_ALIASES = ", ".join(f"&a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 11))
GRID_VALUES = list(range(1, 23))


def run_with_limits(cli, *arguments, text=""):
    """Runs a command under the limits, asserts that its exit code is 2, and returns its standard error."""

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        # Thread stacks count towards RLIMIT_DATA.
        resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, 2 << 20))

    options = {"input": text, "capture_output": True, "text": True, "timeout": 120, "env": ENVIRONMENT}
    completed = subprocess.run([*cli.command, *arguments], preexec_fn=set_resource_limits, **options)
    assert completed.returncode == 2, completed.stderr
    return completed.stderr


@pytest.mark.parametrize(
    ("extra_yaml", "expected_error"),
    [
        pytest.param("#" * 70_000, "65,536 bytes", id="size"),
        pytest.param("name: " + "[" * 60_000, "nested too deeply", id="nesting"),
        pytest.param("sweep: {grid: {seed: &a [*a]}}", "nested too deeply", id="cycle"),
        pytest.param(f"sweep: {{grid: {{seed: [&a0 x, {NESTED_ALIASES}]}}}}", "aliases expand", id="aliases"),
        pytest.param("sweep: {repeats: 1e9}", "10,000", id="repeats"),
        pytest.param(
            f"sweep: {{grid: {{seed: {GRID_VALUES}, name: {GRID_VALUES}, differential.rounds: {GRID_VALUES}}}}}",
            "10,000",
            id="grid",
        ),
        pytest.param("model: {mlp: {widths: [16000, 16000]}}", "model.mlp.widths", id="model"),
    ],
)
def test_a_spec_over_a_limit_is_rejected(cli, extra_yaml, expected_error):
    assert expected_error in run_with_limits(cli, "submit", "-", text=DIFFERENTIAL_SPEC + extra_yaml)


def test_an_endless_spec_or_access_file_is_rejected(cli):
    assert "longer than the limit" in run_with_limits(cli, "submit", "/dev/zero")
    assert "longer than the limit" in run_with_limits(Cli("--access", "/dev/zero"), "list")


def test_an_upload_with_too_many_samples_is_rejected(cli, tmp_path):
    model = cli.run_json("run", spec=TINY_SPEC)["id"]
    np.lib.format.open_memmap(tmp_path / "x.npy", mode="w+", dtype=np.uint8, shape=(200_000_000, 64))
    assert "200,000,000 samples, and the limit is" in run_with_limits(
        cli, "score", model, tmp_path / "x.npy", "--out", tmp_path / "scores.npy"
    )
