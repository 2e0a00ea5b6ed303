"""Runs a prediction and dieharder on each built-in generator, with the same time for both, and prints a table.

dieharder reads the raw bytes of `discern generate`, and runs its battery in its own order until a test fails or the
time limit is reached. The time to generate those bytes is not counted. Both tools inherit this process's CPU affinity.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bench import BIN, make_state_directory, run_discern

# The generators that have required parameters.
PARAMETERS: dict[str, dict[str, Any]] = {
    "lcg": {"multiplier": "6364136223846793005", "increment": 1, "modulus": 0, "shift": 32},
}
# The rest of the time is for the classical predictors and the test.
TRAINING_TIME_FRACTION = 0.3
POLL_SECONDS = 0.05


def read_process_counters(pid: int) -> tuple[float, int]:
    """Returns a process's CPU time in seconds, and the number of bytes that it has read."""
    nanoseconds = Path(f"/proc/{pid}/schedstat").read_text().split()[0]
    return int(nanoseconds) / 1e9, int(Path(f"/proc/{pid}/io").read_text().split()[1])


def run_dieharder(spec: dict[str, Any], seconds: float) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        path, log = Path(directory, "spec.json"), Path(directory, "log")
        path.write_text(json.dumps(spec))
        with (
            log.open("w") as output,
            subprocess.Popen([BIN / "discern", "generate", path, "--out", "-"], stdout=subprocess.PIPE) as source,
        ):
            battery = subprocess.Popen(
                ["stdbuf", "-oL", "dieharder", "-a", "-g", "200"], stdin=source.stdout, stdout=output
            )
            elapsed_seconds, bytes_read = 0.0, 0
            while elapsed_seconds < seconds and "FAILED" not in log.read_text():
                time.sleep(POLL_SECONDS)
                elapsed_seconds, bytes_read = read_process_counters(battery.pid)
            battery.kill()
            battery.wait()
        tests = [line for line in log.read_text().splitlines() if line.strip().endswith(("PASSED", "WEAK", "FAILED"))]
    failed = [line.split("|")[0].strip() for line in tests if "FAILED" in line]
    return [
        f"fails {failed[0]}" if failed else f"passes {len(tests)}",
        f"{elapsed_seconds:.0f} s",
        f"{bytes_read / 1e6:,.0f} MB",
    ]


def run_prediction(spec: dict[str, Any], seconds: float) -> list[str]:
    with make_state_directory() as state:
        start = time.perf_counter()
        result = run_discern(spec | {"training": {"max_seconds": TRAINING_TIME_FRACTION * seconds}}, state)["result"]
        elapsed_seconds = time.perf_counter() - start
    section = result["spec"]["prediction"]
    verdict = result["verdict"].removeprefix("VERDICT_")
    winner = f"{result['prediction']['winner']['name']}, {result['test']['accuracy']:.3f}" * (
        verdict == "DISTINGUISHED"
    )
    bytes_read = int(section["length"]) * section["generator"]["bits"] / 8
    return [verdict, winner, f"{elapsed_seconds:.0f} s", f"{bytes_read / 1e6:,.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-generators", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for each tool on each generator")
    parser.add_argument("--generators", nargs="*")
    args = parser.parse_args()
    if shutil.which("dieharder") is None:
        sys.exit("dieharder is not on PATH")

    catalog = json.loads(subprocess.check_output([BIN / "discern", "--json", "catalog"]))
    print("| Generator | discern | Winner, accuracy | Time | Read | dieharder | Time | Read |")
    print("| --- " * 8 + "|")
    for name in args.generators or [row["name"] for row in catalog["generators"]]:
        spec = {"seed": 1, "prediction": {"generator": {"name": name} | PARAMETERS.get(name, {})}}
        cells = [f"`{name}`", *run_prediction(spec, args.seconds), *run_dieharder(spec, args.seconds)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
