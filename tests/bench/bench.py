"""Times discern beside PyTorch on the same work, in the same run.

discern is timed through its CLI, with data generation and one validation included. The peer's (PyTorch's) input is in
memory. The two alternate, so that a change in the host's load affects both. Each rate is a median over the
rounds, and the peer's is that of its fastest variant.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
PEER = ROOT / "tests/bench/torch_peer.py"
DIFFERENTIAL: dict[str, Any] = {"cipher": "speck32/64", "rounds": 5}
RAW_DIFFERENTIAL = DIFFERENTIAL | {"features": "raw"}
AVX2_ENVIRONMENT = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
INDISTINGUISHABILITY = {"indistinguishability": {"cipher": "simon32/64"}}


class Workload(NamedTuple):
    """A training benchmark. `spec` and `batch_size` match the network, input and batch size of torch_peer.py."""

    spec: dict[str, Any]
    batch_size: int
    # The minimum ratio of discern's training rate to the peer's.
    target: float = 1.5
    # The workload's name in torch_peer.py, if it differs.
    peer: str | None = None
    # Limits that apply to both discern and the peer.
    cores: int | None = None
    avx2: bool = False


def make_resnet_spec(cipher: str = "speck32/64", **fields: int) -> dict[str, Any]:
    return {"differential": RAW_DIFFERENTIAL | {"cipher": cipher}, "model": {"resnet": fields}}


WORKLOADS = {
    "resnet1": Workload(make_resnet_spec(), 5000, 3.5),
    "resnet10": Workload(make_resnet_spec(depth=10), 5000, 3.5),
    "dbitnet": Workload({"differential": RAW_DIFFERENTIAL, "model": "dbitnet"}, 5000, 3.5),
    "siamese": Workload({"siamese": {"first": {"cipher": {"name": "speck32/64"}}, "pool_samples": 300}}, 24, 3.5),
    "lstm": Workload(INDISTINGUISHABILITY | {"model": "lstm"}, 512, 1.6),
    "mlp": Workload({"regression": {}, "model": "forecast"}, 35_000, 1.6),
    "block64": Workload(make_resnet_spec("speck64/128"), 5000),
    "block128": Workload(make_resnet_spec("speck128/256"), 5000),
    "filters48": Workload(make_resnet_spec(filters=48), 5000),
    "kernel7": Workload(make_resnet_spec(kernel_size=7), 5000),
    "batch256": Workload(make_resnet_spec(), 256),
    "batch777": Workload(make_resnet_spec(), 777),
    "cnn": Workload(INDISTINGUISHABILITY | {"model": "cnn"}, 2000),
    "bilstm": Workload(INDISTINGUISHABILITY | {"model": {"lstm": {"bidirectional": True}}}, 512),
    "one-thread": Workload(make_resnet_spec(), 5000, peer="resnet1", cores=1),
    "avx2": Workload(make_resnet_spec(), 5000, peer="resnet1", avx2=True),
}


class Row(NamedTuple):
    """A line of the printed table. `target` is empty if the measurement has none."""

    name: str
    measurement: str
    note: str
    target: str
    is_met: bool


def run_command(*command: str | Path, input_text: str = "") -> str:
    """Returns the command's standard output. If it fails, exits with its standard error."""
    completed = subprocess.run(command, input=input_text, capture_output=True, text=True, check=False)
    if completed.returncode != 0:
        sys.exit(completed.stderr)
    return completed.stdout


def run_discern(spec: dict[str, Any], state: str) -> Any:
    return json.loads(run_command(BIN / "discern", "--state", state, "--json", "run", "-", input_text=json.dumps(spec)))


def make_state_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@contextmanager
def run_in_background(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def run_server(state: str) -> Iterator[subprocess.Popen[bytes]]:
    with run_in_background(BIN / "discern-server", "--state", state, "--listen", "127.0.0.1:0") as server:
        assert server.stdout is not None
        server.stdout.readline()
        yield server


def run_on_new_service(spec: dict[str, Any], device: str = "cpu") -> Any:
    """Runs a spec on a local service that is started for it."""
    with make_state_directory() as state:
        return run_discern(spec | {"device": "gpu" if device == "cuda" else "cpu"}, state)["result"]


@contextmanager
def apply_limits(workload: Workload) -> Iterator[None]:
    """Applies the workload's core count and instruction set to every program that is started in the context."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[: workload.cores])
    with patch.dict(os.environ, AVX2_ENVIRONMENT if workload.avx2 else {}):
        yield
    os.sched_setaffinity(0, cores)


def measure_training(
    name: str, workload: Workload, device: str, seconds: float, rounds: int, peer_variants: Sequence[str] = ()
) -> list[Row]:
    training = {"max_seconds": seconds, "batch_size": workload.batch_size, "loss": "mse", "optimizer": "adam"}
    run_peer = partial(run_command, sys.executable, PEER, workload.peer or name)
    # AVX2 can only emulate bf16.
    peer_variants = ("eager", "compile") if workload.avx2 else peer_variants
    variants = ("--variants", *peer_variants) if peer_variants else ()
    results = []
    ceilings = []
    peer_rates = defaultdict(list)
    with apply_limits(workload):
        for round_index in range(rounds):
            print(f"{name}: round {round_index + 1} of {rounds}", file=sys.stderr)
            for row in map(json.loads, run_peer("--device", device, "--seconds", str(seconds), *variants).splitlines()):
                peer_rates[row["peer"]].append(row["samples_per_second"])
            test_sample_count = min(2 * max(map(max, peer_rates.values())), 10**6)
            evaluation = {"test_samples": test_sample_count, "validation_samples": 1000, "validations": 1}
            results.append(run_on_new_service(workload.spec | {"training": training, "evaluation": evaluation}, device))
            if device == "cpu":
                in_bf16 = results[0]["spec"]["training"]["precision"] == "PRECISION_BF16"
                ceilings.append(float(run_peer("--ceiling", "bfloat16" if in_bf16 else "float32")))
    fastest = max(peer_rates, key=lambda variant: statistics.median(peer_rates[variant]))
    rate = statistics.median(result["speed"]["train_samples_per_second"] for result in results)
    ratio = rate / statistics.median(peer_rates[fastest])
    note = f"{ratio:.2f}x {fastest} at {rate / ratio:,.0f}/s"
    if ceilings:
        note += f"; {rate / max(ceilings):.0%} of ceiling"
    test_rate = statistics.median(
        int(result["test"]["samples"]) / result["speed"]["test_seconds"] for result in results
    )
    return [
        Row(f"train {name}", f"{rate:,.0f}/s", note, f"{workload.target}x", ratio >= workload.target),
        Row(f"test {name}", f"{test_rate:,.0f}/s", f"{test_rate / rate:.2f}x training", "2x", test_rate >= 2 * rate),
    ]


def measure_generation_rates(family: str) -> dict[str, float]:
    output = run_command(ROOT / "build/tests/sample_bench", "--benchmark_format=json", f"--benchmark_filter=^{family}/")
    rows = json.loads(output)["benchmarks"]
    return {row["name"].removeprefix(f"{family}/").partition("/min_time")[0]: row["items_per_second"] for row in rows}


def measure_generation() -> Iterator[Row]:
    for name, rate in measure_generation_rates("Generate").items():
        target = "50,000,000/s" if name == "speck32_5_rounds_pairs" else ""
        yield Row(f"generate {name}", f"{rate:,.0f}/s", "one core", target, rate >= 5e7)


def measure_generation_overhead() -> Iterator[Row]:
    """The fraction of the default model's step time that generates samples, for each cipher at its full rounds."""
    with apply_limits(WORKLOADS["one-thread"]), make_state_directory() as state:
        for cipher, rate in measure_generation_rates("Feed").items():
            spec = {"differential": {"cipher": cipher}, "training": {"max_seconds": 1}, "device": "cpu"}
            evaluation = {"test_samples": 1000, "validations": 1}
            speed = run_discern(spec | {"evaluation": evaluation}, state)["result"]["speed"]
            fraction = speed["train_samples_per_second"] / rate
            yield Row(f"feed {cipher}", f"{fraction:.1%}", f"{rate:,.0f}/s on one core", "10%", fraction < 0.1)


def measure_tiny_run(rounds: int) -> Row:
    spec = {"differential": DIFFERENTIAL, "training": {"samples": 1000}, "evaluation": {"test_samples": 1000}}
    timings = []
    for _ in range(rounds):
        start = time.perf_counter()
        run_on_new_service(spec)
        timings.append(time.perf_counter() - start)
    seconds = statistics.median(timings)
    return Row("tiny local run", f"{seconds:.2f} s", "service start included", "3 s", seconds <= 3)


def read_peak_mebibytes(pid: int) -> float:
    """Sums the peak resident set sizes of a process and its descendants. Shared pages count once for each."""
    try:
        children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")).split()
        kibibytes = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    except (OSError, IndexError):
        return 0
    return int(kibibytes) / 1024 + sum(read_peak_mebibytes(int(child)) for child in children)


def measure_worker_memory(samples: int, test_samples: int) -> Row:
    print(f"memory: {samples:,} samples", file=sys.stderr)
    spec = {
        "differential": DIFFERENTIAL,
        "training": {"samples": samples, "batch_size": 5000},
        "evaluation": {"test_samples": test_samples},
    }
    with (
        make_state_directory() as state,
        run_server(state),
        run_in_background(BIN / "discern-worker", "--access", f"{state}/worker.access") as worker,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(run_discern, spec, state)
        peak = 0.0
        while not wait([run], timeout=0.02).done:
            peak = max(peak, read_peak_mebibytes(worker.pid))
        run.result()
    note = f"{samples:.0e} training and {test_samples:.0e} test samples"
    return Row("worker's peak memory", f"{peak:.0f} MiB", note, "1,024 MiB", peak < 1024)


def measure_service(fraction: float) -> Iterator[Row]:
    print("service: 500 simulated workers", file=sys.stderr)
    # In the build directory, because /tmp may be a tmpfs, where a commit does not wait for a disk.
    with tempfile.TemporaryDirectory(dir=BIN.parent) as state, run_server(state) as server:
        load = json.loads(run_command(ROOT / "build/tests/service_bench", state, str(fraction)))
        stored = f"{load['trials']:,} trials, {load['points']:,} points"
        for name, key, min_rate in (("durable metric points", "points", 100_000), ("empty trials", "trials", 1000)):
            rate = load[f"{key}_per_second"]
            yield Row(name, f"{rate:,.0f}/s", "500 workers", f"{min_rate:,}/s", rate >= min_rate)
        for name, key, max_milliseconds in (
            ("submit to lease", "lease", 20),
            ("list call", "list", 50),
            ("get call", "get", 50),
        ):
            latency = load[f"{key}_p99_ms"]
            yield Row(
                name, f"{latency:.1f} ms", f"p99; {stored}", f"{max_milliseconds} ms", latency <= max_milliseconds
            )
        for words in ("get 1", "list --limit 100", "list"):
            cli = partial(run_command, BIN / "discern", "--access", f"{state}/client.access", *words.split())
            latency = 1000 * statistics.median(timeit.repeat(cli, number=1, repeat=11))
            yield Row(f"discern {words}", f"{latency:.0f} ms", "median, start included", "50 ms", latency <= 50)
        report = ("report", str(load["long_experiment"]), "--out", f"{state}/report.html")
        cli = partial(run_command, BIN / "discern", "--access", f"{state}/client.access", *report)
        latency = statistics.median(timeit.repeat(cli, number=1, repeat=3))
        yield Row("discern report", f"{latency:.2f} s", "an experiment of 1,000,000 points", "2 s", latency <= 2)
        peak = read_peak_mebibytes(server.pid)
        yield Row("server's peak memory", f"{peak:.0f} MiB", stored, "300 MiB", peak < 300)


def print_table(rows: list[Row]) -> None:
    for row in rows:
        verdict = row.target and f"target {row.target}: {'met' if row.is_met else 'MISSED'}"
        print(f"{row.name:<40}{row.measurement:>13}  {row.note:<60}{verdict}".rstrip())


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--seconds", type=float, default=5, help="the duration of each timing")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="also measure memory at ten times the samples")
    parser.add_argument("--only", choices=("worker", "ciphers", "service"))
    parser.add_argument("--load", type=float, default=1, help="scales the service benchmark's trial and point counts")
    args = parser.parse_args()

    rows: list[Row] = []
    if args.only in (None, "worker"):
        for name in args.workloads:
            rows += measure_training(name, WORKLOADS[name], "cpu", args.seconds, args.rounds)
        rows += [*measure_generation(), measure_tiny_run(args.rounds), measure_worker_memory(10**7, 10**6)]
        if args.large:
            rows += [measure_worker_memory(10**8, 10**6), measure_worker_memory(10**8, 10**7)]
    if args.only in (None, "ciphers"):
        rows += measure_generation_overhead()
    if args.only in (None, "service"):
        rows += measure_service(args.load)
    print_table(rows)


if __name__ == "__main__":
    main()
