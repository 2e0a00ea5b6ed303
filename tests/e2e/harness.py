"""Starts the programs in build/bin as subprocesses, and defines the specs that several test files share."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
EXAMPLES = ROOT / "examples"

DIFFERENTIAL_SPEC = "seed: 1\ndifferential: {cipher: speck32/64, rounds: 3}\n"
TINY_SPEC = DIFFERENTIAL_SPEC + "training: {samples: 2e4}\nevaluation: {test_samples: 5000}\n"
ENDLESS_SPEC = DIFFERENTIAL_SPEC + "training: {samples: 1e12}\nevaluation: {test_samples: 5000}\n"
# For a test that interrupts a trial with pause_trials_when(). A sample budget cannot expire while the trial is paused.
FIXED_BUDGET_SPEC = (
    DIFFERENTIAL_SPEC + "training: {samples: 1e5}\nevaluation: {test_samples: 5000, validation_samples: 999}\n"
)
# For a test that needs a minimum duration. The step count depends on the host's load, so no test may rely on it.
TIME_BUDGET_SPEC = DIFFERENTIAL_SPEC + "training: {max_seconds: 4}\nevaluation: {test_samples: 5000}\n"

# Without DISCERN_ACCESS and DISCERN_STATE, which would select the developer's own server.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("DISCERN_")}


def wait_until(condition, timeout_seconds=60, interval_seconds=0.05):
    """Polls `condition`, and returns its first true value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout_seconds} seconds"
        time.sleep(interval_seconds)
    return value


def list_child_pids(pid):
    return [
        int(child)
        for file in Path(f"/proc/{pid}/task").glob("*/children")
        for child in read_text_or_empty(file).split()
    ]


def signal_children(parent_pids, signal_number):
    for parent_pid in parent_pids:
        for child_pid in list_child_pids(parent_pid):
            with suppress(ProcessLookupError):
                os.kill(child_pid, signal_number)


def pause_trials_when(condition, *worker_pids):
    """Runs the workers' trial processes in 20 ms slices until `condition` is true, and leaves them stopped.

    The trials are stopped while `condition` is evaluated, so a slow poll on a loaded host cannot let them finish.
    The workers themselves keep running and renew their leases. Call resume_trials() afterwards.
    """

    def poll_while_paused():
        signal_children(worker_pids, signal.SIGSTOP)
        if condition():
            return True
        resume_trials(*worker_pids)
        return False

    wait_until(poll_while_paused, timeout_seconds=300, interval_seconds=0.02)


def resume_trials(*worker_pids):
    signal_children(worker_pids, signal.SIGCONT)


def read_text_or_empty(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_running(pid):
    """Returns whether the process exists and is not a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Cli:
    """Runs `discern` with fixed global flags. A `spec` argument is a Path, or text to pass on standard input."""

    def __init__(self, *flags):
        self.command = [BIN / "discern", *flags]

    def __call__(self, *arguments, spec=None, status=0):
        """Runs a command, asserts that its exit code is `status`, and returns the CompletedProcess."""
        completed = subprocess.run(
            [*self.command, *arguments, *([spec] if isinstance(spec, Path) else ["-"] if spec else [])],
            input=spec if isinstance(spec, str) else "",
            capture_output=True,
            text=True,
            timeout=900,
            env=ENVIRONMENT,
        )
        assert completed.returncode == status, completed.stderr
        return completed

    def run_json(self, *arguments, **options):
        return json.loads(self("--json", *arguments, **options).stdout)

    def run_spec(self, spec, *settings):
        """Runs `spec` with each of `settings` as a --set flag, and returns the experiment's result."""
        return self.run_json("run", *(f"--set={setting}" for setting in settings), spec=spec)["result"]

    def submit(self, spec, *flags):
        """Returns the new experiment's id."""
        return self("submit", *flags, spec=spec).stdout.strip()

    def start(self, *arguments, stderr=subprocess.PIPE, **options):
        options.setdefault("env", ENVIRONMENT)
        return subprocess.Popen(
            [*self.command, *arguments], stdout=subprocess.PIPE, stderr=stderr, text=True, **options
        )

    def wait_for_training(self, experiment):
        """Waits until the experiment with this id exists and has reported a metric point."""
        wait_until(lambda: any(row["id"] == experiment for row in self.run_json("list")))
        wait_until(lambda: self.run_json("metrics", experiment))


def generate_samples(directory, spec, sample_count):
    """Writes directory/samples.npz, and returns its arrays x and y."""
    Cli()("generate", "--samples", str(sample_count), "--out", directory / "samples.npz", spec=spec)
    with np.load(directory / "samples.npz") as arrays:
        return arrays["x"], arrays["y"]


class Cluster:
    """A server on a loopback port, and its workers."""

    def __init__(self, directory, *server_flags, lease_seconds=3):
        self.server_flags = (f"--lease-seconds={lease_seconds}", *server_flags)
        self.state = directory / "state"
        self.processes = []
        self.cli = Cli("--access", self.state / "client.access")
        self.start_server()

    def spawn(self, program, *arguments, **options):
        self.processes.append(subprocess.Popen([BIN / program, *arguments], **options))
        return self.processes[-1]

    def start_server(self, **options):
        flags = ["--state", self.state, "--listen", "127.0.0.1:0", *self.server_flags]
        self.server = self.spawn("discern-server", *flags, stdout=subprocess.PIPE, text=True, **options)
        assert self.server.stdout.readline().startswith("Listening on 127.0.0.1:")

    def start_worker(self, *extra_flags, threads=1, **options):
        flags = ["--access", self.state / "worker.access", "--device", "cpu", "--threads", str(threads), *extra_flags]
        return self.spawn("discern-worker", *flags, **options)

    def query_database(self, sql):
        with closing(sqlite3.connect(self.state / "discern.db")) as database:
            return database.execute(sql).fetchall()

    def has_checkpoint(self):
        """Returns whether the server has committed a checkpoint of any unfinished trial."""
        return bool(self.query_database("SELECT 1 FROM checkpoints"))

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.send_signal(signal.SIGKILL)
            process.communicate()


def find_local_server_pid(state):
    """Returns the pid of the local service's server for the state directory `state`, or None."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            arguments = (process / "cmdline").read_bytes().split(b"\0")
        except OSError:
            continue
        if arguments[1:4] == [b"--state", os.fsencode(state), b"--local"]:
            return int(process.name)
    return None
