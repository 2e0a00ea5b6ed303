"""Times each command and each kind of experiment through the CLI, at a usual size and at ten times that.

The server is reached over TCP, and its worker is warm. Times include the program's start. A command that takes under a
second is the median of five calls, if it can be called again.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bench import BIN, DIFFERENTIAL, Row, print_table, run_command, run_in_background, run_server

TINY_SPEC = {"differential": DIFFERENTIAL, "training": {"samples": 200}, "evaluation": {"test_samples": 100}}
# The limit for ten times the work: linear scaling, plus 10% for changes in the host's load.
MAX_TIME_RATIO = 11


class Timer:
    """Runs CLI commands against the server in `state`, and records their durations in `seconds` by name."""

    def __init__(self, state: str) -> None:
        self.state = state
        self.seconds: dict[str, float] = {}

    def run_cli(self, *words: str, spec: dict[str, Any] | None = None) -> str:
        text = json.dumps({"seed": 1} | spec) if spec else ""
        return run_command(BIN / "discern", "--access", f"{self.state}/client.access", *words, input_text=text)

    def time_command(self, name: str, *words: str, spec: dict[str, Any] | None = None, calls: int = 5) -> str:
        print(name, file=sys.stderr)
        timings: list[float] = []
        while len(timings) < calls and not (timings and timings[0] > 1):
            start = time.perf_counter()
            output = self.run_cli(*words, spec=spec)
            timings.append(time.perf_counter() - start)
        self.seconds[name] = statistics.median(timings)
        return output

    def time_experiment(self, name: str, spec: dict[str, Any]) -> str:
        return str(json.loads(self.time_command(name, "--json", "run", "-", spec=spec, calls=1))["id"])


def time_kinds(timer: Timer, scale: int) -> None:
    def add_sample_counts(section: dict[str, Any], samples: int) -> dict[str, Any]:
        return section | {"training": {"samples": scale * samples}, "evaluation": {"test_samples": scale * 10**6}}

    model = timer.time_experiment(
        "differential, 10^7 samples", add_sample_counts({"differential": DIFFERENTIAL}, 10**7)
    )
    timer.time_experiment("audit, 10^7 samples", add_sample_counts({"audit": {"cipher": "speck32/64"}}, 10**7))
    indistinguishability = {"indistinguishability": {"cipher": "speck32/64"}}
    timer.time_experiment("indistinguishability, 2 x 10^6 samples", add_sample_counts(indistinguishability, 2 * 10**6))
    siamese = {"first": {"cipher": {"name": "speck32/64"}}, "pool_samples": 300}
    timer.time_experiment("siamese, 20 epochs", {"siamese": siamese, "training": {"epochs": 20 * scale}})
    timer.time_experiment(
        "regression, 10^6 points", add_sample_counts({"regression": {"sequence_length": scale * 10**6}}, 10**7)
    )
    stream = {"generator": {"name": "pcg32"}, "length": scale * 10**6}
    timer.time_experiment("prediction, 10^6 words", {"prediction": stream, "training": {"samples": scale * 10**6}})

    file = f"{timer.state}/samples.npz"
    pairs = {"differential": DIFFERENTIAL}
    timer.time_command("generate, 10^5 samples", "generate", "-", f"--samples={scale}e5", f"--out={file}", spec=pairs)
    timer.time_command("score, 10^5 samples", "score", model, file, f"--out={timer.state}/scores.npy")
    timer.time_experiment("classification, 10^5 rows", {"classification": {"file": {"path": file}}})
    timer.time_command("evaluate, 10^6 samples", "evaluate", model, "-", spec=add_sample_counts(pairs, 2))
    output = Path(timer.state, "output.bin")
    output.write_bytes(random.Random(1).randbytes(scale << 20))
    timer.time_command("predict, 1 MiB", "predict", str(output), calls=1)


def time_management_commands(timer: Timer, scale: int) -> None:
    sweep = timer.time_experiment("run, 20 tiny trials", TINY_SPEC | {"sweep": {"repeats": 20 * scale}})
    for command in ("get", "watch", "table", "metrics", "logs"):
        timer.time_command(f"{command} of that sweep", command, sweep)
    for command in ("report", "tensorboard", "download"):
        timer.time_command(f"{command} of that sweep", command, sweep, f"--out={timer.state}/{command}")
    timer.time_command("delete of that sweep", "delete", sweep, calls=1)

    # The only worker has no GPU, so these trials stay queued.
    gpu_spec = TINY_SPEC | {"device": "gpu"}
    grid = gpu_spec | {"sweep": {"repeats": 100 * scale}}
    timer.time_command("check, 100 trials", "check", "-", spec=grid)
    queued = timer.time_command("submit, 100 trials", "submit", "-", spec=grid).strip()
    for command in ("cancel", "retry"):
        timer.time_command(f"{command}, 100 trials", command, queued, calls=1)
    for _ in range(100 * scale):
        timer.run_cli("submit", "-", spec=gpu_spec)
    timer.time_command("list, 100 experiments", "list")


def time_all(scale: int, with_kinds: bool) -> dict[str, float]:
    # In the build directory, because /tmp may be a tmpfs, where a commit does not wait for a disk.
    with (
        tempfile.TemporaryDirectory(dir=BIN.parent) as state,
        run_server(state),
        run_in_background(BIN / "discern-worker", "--access", f"{state}/worker.access", "--device=cpu"),
    ):
        timer = Timer(state)
        timer.run_cli("run", "-", spec=TINY_SPEC)
        if with_kinds:
            time_kinds(timer, scale)
        time_management_commands(timer, scale)
        for words in ("workers", "catalog", "header", "completion bash", "reproduce gohr --print"):
            timer.time_command(words, *words.split())
        return timer.seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-commands", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the commands with long training or tests")
    args = parser.parse_args()
    baseline, large = (time_all(scale, not args.quick) for scale in (1, 10))
    rows = []
    for name, seconds in baseline.items():
        ratio = large[name] / seconds
        note = f"{large[name]:.3f} s at ten times the size, {ratio:.1f}x"
        rows.append(Row(name, f"{seconds:.3f} s", note, f"{MAX_TIME_RATIO}x", ratio <= MAX_TIME_RATIO))
    overhead = large["run, 20 tiny trials"] / 200
    rows.append(Row("a tiny trial", f"{overhead:.3f} s", "training and test included", "0.3 s", overhead < 0.3))
    print_table(rows)


if __name__ == "__main__":
    main()
