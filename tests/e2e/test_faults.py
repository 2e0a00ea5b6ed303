"""Trials under random faults give the same results as without. `./dev test-faults` runs a larger version."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

from harness import Cli, Cluster, list_child_pids, pause_trials_when, signal_children, wait_until
from relay import Relay

WORKER_COUNT = 4
LEASE_SECONDS = 2
TRIALS_PER_EXPERIMENT = 4
STEPS_PER_TRIAL = 500
BATCH_SIZE = 200
SPEC = f"""
differential: {{cipher: speck32/64, rounds: 3}}
training: {{samples: {STEPS_PER_TRIAL * BATCH_SIZE}, batch_size: {BATCH_SIZE}}}
evaluation: {{test_samples: 2000, validation_samples: 500, validations: 10}}
sweep: {{repeats: {TRIALS_PER_EXPERIMENT}}}
"""
# Methods of FaultInjector. Each takes the index of a worker.
FAULT_TYPES = [
    "cut_connections",
    "freeze_child",
    "kill_agent",
    "kill_child",
    "kill_server",
    "pause_agent",
    "pause_server",
    "preempt_agent",
]


class FaultInjector:
    """Runs a cluster whose workers and client connect through relays, and injects faults into it."""

    def __init__(self, directory, stack, seed):
        self.random = random.Random(seed)
        self.cluster = Cluster(directory, "--checkpoint-seconds=0.2", lease_seconds=LEASE_SECONDS)
        stack.callback(self.cluster.stop)
        self.relays, self.access_files = [], []
        for index, role in enumerate(["worker"] * WORKER_COUNT + ["client"]):
            access = json.loads((self.cluster.state / f"{role}.access").read_text())
            self.relays.append(stack.enter_context(closing(Relay(int(access["address"].split(":")[1])))))
            self.access_files.append(directory / f"{index}.access")
            self.access_files[-1].write_text(json.dumps(access | {"address": f"127.0.0.1:{self.relays[-1].port}"}))
        self.cli = Cli("--access", self.access_files[-1])
        self.workers = [self.start_worker(index) for index in range(WORKER_COUNT)]
        self.fault_counts = Counter()

    def start_worker(self, index):
        flags = ("--access", self.access_files[index], "--device=cpu", "--threads=1", "--hang-seconds=5")
        return self.cluster.spawn("discern-worker", *flags, stderr=subprocess.DEVNULL)

    def inject_fault(self):
        """Injects one fault. Every type is used once before any repeats, so that a short run covers them all."""
        injected_count = self.fault_counts.total()
        name = FAULT_TYPES[injected_count] if injected_count < len(FAULT_TYPES) else self.random.choice(FAULT_TYPES)
        self.fault_counts[name] += 1
        getattr(self, name)(self.random.randrange(WORKER_COUNT))
        time.sleep(self.random.uniform(0.1, 1))

    def kill_trials_after_checkpoint(self):
        """Guarantees that some trial resumes from a checkpoint, which the random faults only make likely."""
        worker_pids = [worker.pid for worker in self.workers]
        pause_trials_when(self.cluster.has_checkpoint, *worker_pids)
        signal_children(worker_pids, signal.SIGKILL)

    def pause_process(self, process):
        process.send_signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0, 1.5 * LEASE_SECONDS))
        process.send_signal(signal.SIGCONT)

    def replace_worker(self, index, signal_number):
        self.workers[index].send_signal(signal_number)
        self.workers[index].wait(60)
        self.workers[index] = self.start_worker(index)

    def signal_child(self, index, signal_number):
        with suppress(ProcessLookupError):
            os.kill(wait_until(lambda: list_child_pids(self.workers[index].pid))[0], signal_number)

    def kill_server(self, _):
        self.cluster.server.kill()
        self.cluster.server.wait()
        time.sleep(self.random.uniform(0, 0.5))
        self.cluster.start_server()

    def pause_server(self, _):
        self.pause_process(self.cluster.server)

    def kill_agent(self, index):
        self.replace_worker(index, signal.SIGKILL)

    def preempt_agent(self, index):
        self.replace_worker(index, signal.SIGTERM)

    def pause_agent(self, index):
        self.pause_process(self.workers[index])

    def kill_child(self, index):
        self.signal_child(index, signal.SIGKILL)

    def freeze_child(self, index):
        self.signal_child(index, signal.SIGSTOP)

    def cut_connections(self, index):
        self.relays[index].cut_connections()
        self.relays[-1].cut_connections()


def get_deterministic_fields(cli, experiment):
    """Returns each trial's weights checksum, test metrics and validation losses, which faults must not change."""
    trials = cli.run_json("watch", experiment)["trials"]
    curves = {trial["number"]: [] for trial in trials}
    for event in cli.run_json("metrics", experiment):
        curves[event["trial"]].append((int(event["metric"]["step"]), event["metric"]["values"].get("validation_loss")))
    for curve in curves.values():
        assert [step for step, _ in curve] == sorted({step for step, _ in curve})
    return [
        (
            trial["artifacts"][0]["sha256"],
            trial["result"]["test"],
            [point for point in curves[trial["number"]] if point[1]],
        )
        for trial in trials
    ]


def test_no_work_is_lost_or_duplicated(tmp_path, start_cluster, pytestconfig):
    seeds = range(pytestconfig.getoption("--fault-trials") // TRIALS_PER_EXPERIMENT)
    min_fault_count = pytestconfig.getoption("--faults")
    with ExitStack() as stack:
        injector = FaultInjector(tmp_path, stack, pytestconfig.getoption("--fault-seed"))
        experiments, watches = [], []
        for seed in seeds:
            experiments.append(injector.cli.submit(SPEC, f"--set=seed={seed}"))
            watches.append(injector.cli.start("watch", experiments[-1], stderr=subprocess.PIPE))
            stack.callback(watches[-1].kill)
            watches[-1].stderr.readline()
            if seed == seeds[0]:
                injector.kill_trials_after_checkpoint()
            while injector.fault_counts.total() < min_fault_count * (seed + 1) / len(seeds):
                injector.inject_fault()
        results_with_faults = [get_deterministic_fields(injector.cli, experiment) for experiment in experiments]
        assert [watch.communicate(timeout=60) and watch.returncode for watch in watches] == [0] * len(seeds)
        assert len(injector.cli.run_json("list")) == len(seeds)

        database = stack.enter_context(closing(sqlite3.connect(injector.cluster.state / "discern.db")))
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        success_counts = database.execute("SELECT sum(ending = 'succeeded') FROM attempts GROUP BY experiment, trial")
        assert success_counts.fetchall() == [(1,)] * len(seeds) * TRIALS_PER_EXPERIMENT
        assert not database.execute(
            "SELECT 1 FROM events GROUP BY experiment HAVING max(sequence) != count(*)"
        ).fetchall()
        wait_until(lambda: len(list(injector.cluster.state.glob("artifacts/*"))) == len(seeds) * TRIALS_PER_EXPERIMENT)
        attempt_outcomes = dict(database.execute("SELECT ending, count(*) FROM attempts GROUP BY ending"))
        resumes = database.execute(
            "SELECT experiment, trial, number, first_step FROM attempts WHERE first_step > 0"
        ).fetchall()
        print(
            f"\nfaults: {dict(injector.fault_counts)}\nattempts: {attempt_outcomes}, {len(resumes)} from a checkpoint"
        )
        assert resumes
        for experiment, trial_number, attempt_number, first_step in resumes:
            assert attempt_number > 1
            assert first_step <= STEPS_PER_TRIAL
            assert (trial_number, attempt_number, f"Resuming after step {first_step}") in {
                (event["trial"], event["attempt"], event["log"])
                for event in injector.cli.run_json("logs", str(experiment))
            }

    baseline_cluster = start_cluster(directory=tmp_path / "baseline")
    baseline_cluster.start_worker("--slots=2")
    experiments = [baseline_cluster.cli.submit(SPEC, f"--set=seed={seed}") for seed in seeds]
    assert results_with_faults == [
        get_deterministic_fields(baseline_cluster.cli, experiment) for experiment in experiments
    ]
    assert all(len(curve) == 10 for trials in results_with_faults for _, _, curve in trials)
