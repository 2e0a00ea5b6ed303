"""Builds discern against this Python's PyTorch, tests it on the GPU, and compares its speed with PyTorch's.

It runs from the archive of `./dev gpu-check`, and needs no network. Steps can be run one at a time, and each ends by
printing the results of all steps run so far.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/bench"))

import bench  # noqa: E402
from bench import Row  # noqa: E402

BUILD = ROOT / "build"
LIBRARIES = ROOT / "libraries"
TESTS = BUILD / "tests/device_test"


class Options(NamedTuple):
    device: str
    # The duration of each timing.
    seconds: float
    # The variants of torch_peer.py to time. Empty means all.
    peer_variants: list[str]


def run_logged(name: str, *command: str | Path, **variables: str) -> Row:
    """Runs a command with its output in a log file, and prints the end of the log if the command fails."""
    log = BUILD / f"{name.replace(' ', '-')}.log"
    start = time.monotonic()
    with log.open("w") as out:
        passed = subprocess.run(command, stdout=out, stderr=out, env=os.environ | variables).returncode == 0
    if not passed:
        print(log.read_text(errors="replace")[-4000:], file=sys.stderr)
    return Row(name, f"{time.monotonic() - start:.0f} s", str(log.relative_to(ROOT)), "to pass", passed)


def query_torch(expression: str) -> str:
    return bench.run_command(sys.executable, "-c", f"import torch; print({expression})").strip()


def build(options: Options) -> Iterator[Row]:
    gpus = {}
    if options.device == "cuda":
        gpus["TORCH_CUDA_ARCH_LIST"] = query_torch("*torch.cuda.get_device_capability(), sep='.'")
    # In a conda environment this path is a symbolic link, and CMake finds the headers only relative to its target.
    torch_files = Path(query_torch("torch.utils.cmake_prefix_path")).resolve()
    configured = run_logged(
        "configure",
        *("cmake", "-S", ROOT, "-B", BUILD, "-DDISCERN_BUILD_TESTS=ON", "-DCMAKE_BUILD_TYPE=Release"),
        f"-DCMAKE_PREFIX_PATH={LIBRARIES};{torch_files}",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
        # Link the packed libstdc++ and not the host's, which may be older than the packed libraries require.
        f"-DCMAKE_EXE_LINKER_FLAGS=-L{LIBRARIES}/lib -Wl,-rpath,{LIBRARIES}/lib",
        **gpus,
    )
    yield configured
    if configured.is_met:
        cores = str(len(os.sched_getaffinity(0)))
        targets = ("discern", "discern-server", "discern-worker", TESTS.name)
        yield run_logged("build", "cmake", "--build", BUILD, "--parallel", cores, "--target", *targets)


def run_example(name: str, device: str, *settings: str) -> Any:
    """Returns the result of examples/NAME.yaml, with `settings` as for --set."""
    flags = [f"--set={setting}" for setting in (f"device={'gpu' if device == 'cuda' else 'cpu'}", *settings)]
    with bench.make_state_directory() as state:
        command = ("--state", state, "--json", "run", f"{ROOT}/examples/{name}.yaml", *flags)
        return json.loads(bench.run_command(bench.BIN / "discern", *command))["result"]


def test(options: Options) -> Iterator[Row]:
    device = options.device
    yield run_logged("self-check", BUILD / "bin/discern-worker", "--self-check", "--device", device)
    yield run_logged("device tests", TESTS, **({} if device == "cuda" else {"CUDA_VISIBLE_DEVICES": ""}))
    result = run_example("differential", device)
    accuracy = result["test"]["accuracy"]
    is_met = 0.92 <= accuracy <= 0.93 and result["verdict"].removeprefix("VERDICT_") == "DISTINGUISHED"
    yield Row("5-round Speck32/64", f"{accuracy:.4f}", result["verdict"], "0.92 to 0.93", is_met)


def sanitize(options: Options) -> Iterator[Row]:
    if options.device == "cuda":
        tool = ("compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no")
        tests = "--gtest_filter=*Check*:*Samples*:*EveryModel*:*Overlap*:*Bf16*:OutputLoss*:FusedMuon*"
        yield run_logged("compute-sanitizer", *tool, TESTS, tests)


def time_workloads(targets: dict[str, float], options: Options) -> Iterator[Row]:
    for name, target in targets.items():
        workload = bench.WORKLOADS[name]._replace(target=target)
        yield bench.measure_training(name, workload, options.device, options.seconds, 1, options.peer_variants)[0]


def time_resnets(options: Options) -> Iterator[Row]:
    yield from time_workloads({"resnet1": 2, "resnet10": 2}, options)
    spec = {"seed": 1, "differential": bench.DIFFERENTIAL, "training": {"max_seconds": options.seconds}}
    result = bench.run_on_new_service(spec, options.device)
    rate = result["speed"]["train_samples_per_second"]
    note = f"validations included; batches of {result['spec']['training']['batch_size']:,}"
    yield Row("train the default recipe", f"{rate:,.0f}/s", note, "20,000,000/s", rate >= 2e7)
    if options.device == "cuda":
        result = run_example("record-8-rounds", options.device)
        train_seconds, test_seconds = result["speed"]["train_seconds"], result["speed"]["test_seconds"]
        fraction = test_seconds / (train_seconds + test_seconds)
        note = f"{test_seconds:.1f} s after {train_seconds:.1f} s; accuracy {result['test']['accuracy']:.4f}"
        yield Row("test of the 8-round record", f"{fraction:.1%}", note, "10%", fraction < 0.1)


def time_others(options: Options) -> Iterator[Row]:
    return time_workloads({"dbitnet": 2, "cnn": 2, "siamese": 2, "lstm": 1.2, "mlp": 1.2}, options)


STEPS = {step.__name__.replace("_", "-"): step for step in (build, test, sanitize, time_resnets, time_others)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"{', '.join(STEPS)} (default: all)")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu tests this script without a GPU")
    parser.add_argument("--seconds", type=float, default=10, help="the duration of each timing")
    parser.add_argument("--variant", action="append", default=[], help="times only this variant of PyTorch")
    args = parser.parse_args()
    if unknown := set(args.steps) - STEPS.keys():
        parser.error(f"unknown step: {unknown.pop()}")
    BUILD.mkdir(exist_ok=True)
    saved = BUILD / f"table-{args.device}.json"
    table = json.loads(saved.read_text()) if saved.exists() else {}
    for name in args.steps or STEPS:
        print(f"Step {name}", file=sys.stderr)
        table[name] = list(STEPS[name](Options(args.device, args.seconds, args.variant)))
        saved.write_text(json.dumps(table))
        if name == "build" and not all(row.is_met for row in table[name]):
            break
    rows = [Row(*row) for name in STEPS for row in table.get(name, [])]
    print(query_torch("torch.cuda.get_device_name()") if args.device == "cuda" else "CPU", "with PyTorch", end=" ")
    print(query_torch("torch.__version__"))
    bench.print_table(rows)
    return 0 if all(row.is_met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
