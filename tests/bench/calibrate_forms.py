"""Saves uniform random streams in every supported file form, and counts the small p-values of predictions on them.

It fails if a file is misread or MEMORIZED, or if a one-sided binomial test at level 0.001 finds any count too high.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from bench import ROOT
from calibrate import ALPHAS, is_calibrated

sys.path.insert(0, str(ROOT / "tests/e2e"))
# Test code has no type annotations.
stream_forms: Any = import_module("stream_forms")
ENUM_FIELDS = ("type", "distribution", "rows")


def compute_p_values(driver: subprocess.Popen[str], name: str, seeds: range, value_count: int) -> Iterator[float]:
    """Yields the p-value for each seed."""
    assert driver.stdin is not None and driver.stdout is not None
    form = stream_forms.FORMS[name]
    options = {
        key: f"{key}_{value}".upper() if key in ENUM_FIELDS else value for key, value in (form.options or {}).items()
    }
    expected_sizes = [[str(form.bits), str(count)] for count in (form.range, form.unjoined_range)]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, name)
        for seed in seeds:
            path.write_bytes(stream_forms.make_file(name, seed, value_count))
            print(json.dumps(options | {"path": str(path)}), file=driver.stdin, flush=True)
            reply = driver.stdout.readline()
            p_value, verdict, *size = reply.split()
            if size not in expected_sizes or verdict == "MEMORIZED":
                sys.exit(f"{name} with seed {seed}: {reply}")
            yield float(p_value)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev calibrate-forms", description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM", help="default: all of tests/e2e/stream_forms.py")
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--values", type=int, default=2000, help="about how many values each file has")
    arguments = parser.parse_args()

    calibrated = True
    print(f"{'Form':<22}" + "".join(f"{f'p < {alpha}':>12}" for alpha in ALPHAS) + f"  of {arguments.repeats} files")
    with subprocess.Popen(
        ROOT / "build/tests/judge_files",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    ) as driver:
        for name in arguments.forms or stream_forms.FORMS:
            p_values = list(compute_p_values(driver, name, range(arguments.repeats), arguments.values))
            counts = {alpha: sum(p_value < alpha for p_value in p_values) for alpha in ALPHAS}
            calibrated &= all(is_calibrated(count, len(p_values), alpha) for alpha, count in counts.items())
            print(f"{name:<22}" + "".join(f"{count:>12}" for count in counts.values()), flush=True)
    sys.exit(0 if calibrated else "Small p-values are too common.")


if __name__ == "__main__":
    main()
