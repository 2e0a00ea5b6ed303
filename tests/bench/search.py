"""Compares the coordinator's TPE with Optuna's and with random search, on standard functions to minimise."""

import math
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import optuna
from scipy.stats import mannwhitneyu

DRIVER = Path(__file__).resolve().parents[2] / "build/tests/search_bench"
SEEDS = range(30)
TRIALS = 100
Point = Sequence[float]

HARTMANN_WEIGHTS = (1.0, 1.2, 3.0, 3.2)
HARTMANN_SCALES = (
    (10, 3, 17, 3.5, 1.7, 8),
    (0.05, 10, 17, 0.1, 8, 14),
    (3, 3.5, 1.7, 10, 17, 8),
    (17, 8, 0.05, 10, 0.1, 14),
)
HARTMANN_CENTRES = (
    (1312, 1696, 5569, 124, 8283, 5886),
    (2329, 4135, 8307, 3736, 1004, 9991),
    (2348, 1451, 3522, 2883, 3047, 6650),
    (4047, 8828, 8732, 5743, 1091, 381),
)


def branin(x: Point) -> float:
    valley = x[1] + 5 - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10


def hartmann(x: Point) -> float:
    return -sum(
        weight * math.exp(-sum(a * (v - p / 1e4) ** 2 for a, v, p in zip(scales, x, centre, strict=True)))
        for weight, scales, centre in zip(HARTMANN_WEIGHTS, HARTMANN_SCALES, HARTMANN_CENTRES, strict=True)
    )


def rosenbrock(x: Point) -> float:
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


def ackley(x: Point) -> float:
    radius = math.sqrt(statistics.fmean(v * v for v in x))
    return 20 + math.e - 20 * math.exp(-0.2 * radius) - math.exp(statistics.fmean(math.cos(math.tau * v) for v in x))


def styblinski_tang(x: Point) -> float:
    return sum(v**4 - 16 * v**2 + 5 * v for v in x) / 2


class Problem(NamedTuple):
    function: Callable[[Point], float]
    dimensions: int
    low: float
    high: float

    def evaluate(self, unit_point: Point) -> float:
        """Scales each coordinate from [0, 1] to [low, high], and returns the function's value there."""
        return self.function([self.low + coordinate * (self.high - self.low) for coordinate in unit_point])


PROBLEMS = (
    Problem(branin, 2, -5, 10),
    Problem(hartmann, 6, 0, 1),
    Problem(rosenbrock, 4, -5, 10),
    Problem(ackley, 10, -15, 30),
    Problem(styblinski_tang, 5, -5, 5),
)


def run_discern_trials(problem: Problem, seed: int, trials: int) -> Iterator[tuple[float, float]]:
    """Yields each trial's function value, and the seconds that discern took to suggest its point."""
    command = [str(DRIVER), str(problem.dimensions), str(seed)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdin is not None and driver.stdout is not None
        for _ in range(trials):
            seconds, *unit_point = map(float, driver.stdout.readline().split())
            value = problem.evaluate(unit_point)
            print(-value, file=driver.stdin, flush=True)
            yield value, seconds


def find_optuna_minimum(problem: Problem, sampler: optuna.samplers.BaseSampler) -> float:
    study = optuna.create_study(sampler=sampler)
    study.optimize(
        lambda trial: problem.evaluate([trial.suggest_float(str(i), 0, 1) for i in range(problem.dimensions)]), TRIALS
    )
    return float(study.best_value)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print(f"Median best of {TRIALS} trials over {len(SEEDS)} seeds; p is a two-sided Mann-Whitney test against discern")
    for problem in PROBLEMS:
        discern_minima = [min(value for value, _ in run_discern_trials(problem, seed, TRIALS)) for seed in SEEDS]
        line = (
            f"{problem.function.__name__:<16}{problem.dimensions:>3}  discern {statistics.median(discern_minima):<9.4g}"
        )
        for name, sampler in (("Optuna", optuna.samplers.TPESampler), ("random", optuna.samplers.RandomSampler)):
            optuna_minima = [find_optuna_minimum(problem, sampler(seed=seed)) for seed in SEEDS]
            p_value = mannwhitneyu(discern_minima, optuna_minima).pvalue
            line += f"  {name} {statistics.median(optuna_minima):<9.4g} p = {p_value:<8.2g}"
        print(line, flush=True)
    for dimensions in (3, 17):
        durations = [seconds for _, seconds in run_discern_trials(Problem(ackley, dimensions, -15, 30), 0, 1050)][1000:]
        milliseconds = 1000 * statistics.median(durations)
        print(f"A suggestion after 1,000 trials, with {dimensions} parameters: {milliseconds:.2f} ms")


if __name__ == "__main__":
    main()
