import os
import signal
from contextlib import ExitStack

import pytest
from harness import Cli, Cluster, find_local_server_pid

# In descending order of run time. Under `--dist loadfile`, a slow file that starts last leaves the other cores idle.
SLOWEST_FILES = [
    "test_papers.py",
    "test_audit.py",
    "test_experiments.py",
    "test_faults.py",
    "test_prediction.py",
    "test_search.py",
    "test_saved_models.py",
    "test_plugins.py",
    "test_storage.py",
]


@pytest.fixture
def start_cluster(tmp_path):
    """A function that starts a Cluster with the given server flags. Each one is stopped after the test."""
    with ExitStack() as stack:

        def start(*flags, directory=tmp_path):
            cluster = Cluster(directory, *flags)
            stack.callback(cluster.stop)
            return cluster

        yield start


@pytest.fixture
def cluster(start_cluster):
    return start_cluster()


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    """A client of a server with one worker, shared by a file's tests."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    cluster.start_worker(threads=2)
    yield cluster.cli
    cluster.stop()


@pytest.fixture
def state(tmp_path):
    """A state directory whose path exceeds the limit of a Unix socket address and has reserved URI characters."""
    directory = tmp_path / ("state 100%?#" + "x" * 120)
    yield directory
    if server_pid := find_local_server_pid(directory):
        os.kill(server_pid, signal.SIGTERM)


@pytest.fixture
def local(state):
    """A client that starts or joins the local service in `state`."""
    return Cli("--state", state)


def pytest_addoption(parser):
    parser.addoption("--fault-trials", type=int, default=16, help="the number of trials in test_faults.py")
    parser.addoption("--faults", type=int, default=14, help="the minimum number of injected faults")
    parser.addoption("--fault-seed", type=int, default=1, help="the seed of the fault sequence")


def pytest_configure(config):
    # By default, pytest-xdist starts the files with the most tests first, which would undo the order below.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))
