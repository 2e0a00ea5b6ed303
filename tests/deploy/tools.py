"""Helpers of the deployment tests."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ENVIRONMENT, ROOT


def run_command(*command, env=ENVIRONMENT, timeout=300, **options):
    """Asserts that the command's exit code is 0, and returns the CompletedProcess."""
    completed = subprocess.run(command, capture_output=True, text=True, timeout=timeout, env=env, **options)
    assert completed.returncode == 0, completed.stderr
    return completed


def is_command_successful(*command, env=ENVIRONMENT):
    return subprocess.run(command, capture_output=True, timeout=60, env=env).returncode == 0


def skip_without_root_and(*programs):
    missing = os.geteuid() != 0 or not all(map(shutil.which, programs))
    return pytest.mark.skipif(missing, reason=f"needs root and {', '.join(programs)}")


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def get_minimum_stop_timeout():
    """Returns the seconds from SIGTERM that a worker may need to release its trials and exit."""
    header = (ROOT / "worker/agent/agent.h").read_text()
    return int(re.search(r"shutdown_grace_period = absl::Seconds\((\d+)\)", header)[1]) + 1
