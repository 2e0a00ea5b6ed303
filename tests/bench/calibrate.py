"""Runs many tiny experiments in which nothing can be learnt, and counts their small p-values.

It fails if a one-sided binomial test at level 0.001 finds any count too high.
"""

import argparse
import sys
from typing import Any

from bench import ROOT, make_state_directory, run_command, run_discern
from scipy.stats import binomtest

ALPHAS = (0.001, 0.01, 0.05)
TINY_BUDGET = {
    "training": {"samples": 2000, "epochs": 3, "reuse_samples": True},
    "evaluation": {"test_samples": 2000, "validation_samples": 500},
}
FULL_SPECK = {"cipher": {"name": "speck32/64"}}
NULL_DESIGNS: dict[str, dict[str, Any]] = {
    "differential, full rounds": TINY_BUDGET | {"differential": {"cipher": "speck32/64"}},
    "indistinguishability": TINY_BUDGET | {"indistinguishability": {"cipher": "speck32/64", "rounds": 1}},
    "12-bit IVs, CBC": TINY_BUDGET | {"indistinguishability": {"cipher": "speck32/64", "iv_bits": 12}},
    "12-bit IVs, CTR": TINY_BUDGET | {"indistinguishability": {"cipher": "simon32/64", "mode": "ctr", "iv_bits": 12}},
    "one-shot, the paper's pools": {
        "siamese": {"first": FULL_SPECK, "pool_samples": 300, "games": 100},
        "training": {"samples": 2000},
    },
    "one-shot, 40 test sequences": TINY_BUDGET | {"siamese": {"first": FULL_SPECK, "sequences": 100, "games": 100}},
}


def is_calibrated(count: int, run_count: int, alpha: float) -> bool:
    """Returns whether `count` p-values below `alpha` in `run_count` runs is consistent with the null hypothesis."""
    return bool(binomtest(count, run_count, alpha, alternative="greater").pvalue > 0.001)


def calibrate_designs(run_count: int, first_seed: int) -> bool:
    """Runs each design of NULL_DESIGNS through the service."""
    calibrated = True
    print(f"{'Null':<30}{'verdict':>9}{'all':>11}  of {run_count} p-values under 0.05")
    with make_state_directory() as state:
        for name, spec in NULL_DESIGNS.items():
            trials = run_discern(spec | {"seed": first_seed, "sweep": {"repeats": run_count}}, state)["trials"]
            results = [trial["result"] for trial in trials]
            counts = [sum(result["overlap"]["unseen_p_value"] < 0.05 for result in results)]
            # The p-value over all samples is a null only if test inputs do not repeat training inputs.
            if not any(result["overlap"]["seen_fraction"] > 0.001 for result in results):
                counts.append(sum(result["test"]["p_value"] < 0.05 for result in results))
            calibrated &= all(is_calibrated(count, run_count, 0.05) for count in counts)
            print(f"{name:<28}" + "".join(f"{count:>11}" for count in counts), flush=True)
    return calibrated


def calibrate_labelled_sets(positive_fractions: list[float], run_count: int, first_seed: int) -> bool:
    """Runs the worker's trials on a fresh set for each seed. Either DISTINGUISHED or MEMORIZED is a false positive."""
    calibrated = True
    print(f"{'Class 1':<10}" + "".join(f"{f'p < {alpha}':>12}" for alpha in ALPHAS) + f"  of {run_count} labelled sets")
    for fraction in positive_fractions:
        output = run_command(ROOT / "build/tests/labelled_nulls", str(fraction), str(first_seed), str(run_count))
        p_values = [min(map(float, line.split())) for line in output.splitlines()]
        counts = {alpha: sum(p_value < alpha for p_value in p_values) for alpha in ALPHAS}
        calibrated &= all(is_calibrated(count, len(p_values), alpha) for alpha, count in counts.items())
        print(f"{fraction:<10.0%}" + "".join(f"{count:>12}" for count in counts.values()), flush=True)
    return calibrated


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev calibrate", description=__doc__)
    parser.add_argument("--only", choices=["designs", "labelled"])
    parser.add_argument("--repeats", type=int, help="default: 200 for each design, and 1,000 for each class balance")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.5, 0.65, 0.95], help="the fractions of class 1")
    arguments = parser.parse_args()

    calibrated = True
    if arguments.only in (None, "designs"):
        calibrated &= calibrate_designs(arguments.repeats or 200, arguments.seed)
    if arguments.only in (None, "labelled"):
        calibrated &= calibrate_labelled_sets(arguments.shares, arguments.repeats or 1000, arguments.seed)
    sys.exit(0 if calibrated else "Small p-values are too common.")


if __name__ == "__main__":
    main()
