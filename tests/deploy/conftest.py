import subprocess
from contextlib import ExitStack

import pytest
from harness import ENVIRONMENT


@pytest.fixture
def start_daemon(tmp_path):
    """A function that starts a program with its output in a log file. Each one is stopped after the test."""
    with ExitStack() as stack:

        def stop(process):
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

        def start(*command, env=ENVIRONMENT):
            log = stack.enter_context((tmp_path / f"daemon-{len(list(tmp_path.glob('daemon-*')))}.log").open("w"))
            process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
            stack.callback(stop, process)
            return process

        yield start
