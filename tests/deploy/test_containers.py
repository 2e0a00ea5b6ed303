"""The Dockerfile and the compose file, as far as they can be checked with no Docker engine."""

import json
import re

import pytest
from harness import ENVIRONMENT, ROOT
from tools import get_minimum_stop_timeout, run_command


def read_services(*flags):
    command = ("docker-compose", "-f", ROOT / "deploy/containers/compose.yaml", *flags, "config", "--format=json")
    return json.loads(run_command(*command, env=ENVIRONMENT | {"DISCERN_COMMIT": "0123abc"}).stdout)["services"]


def test_only_the_gpu_profile_has_the_gpu_worker():
    assert read_services().keys() == {"server", "worker"}
    assert read_services("--profile=gpu").keys() == {"server", "worker", "gpu-worker"}


@pytest.mark.parametrize("name", ["server", "worker", "gpu-worker"])
def test_a_service_has_time_to_stop_a_writable_tmp_and_the_commit(name):
    service = read_services("--profile=gpu")[name]
    assert int(service["stop_grace_period"].removesuffix("s")) >= get_minimum_stop_timeout()
    assert "/tmp" in service["tmpfs"]
    assert service["build"]["args"]["DISCERN_COMMIT"] == "0123abc"


def test_the_gpu_worker_is_built_for_cuda_and_has_a_writable_cuda_cache():
    service = read_services("--profile=gpu")["gpu-worker"]
    assert service["build"]["args"]["FLAVOUR"] == "cuda"
    writable_paths = tuple(f"{volume['target']}/" for volume in service["volumes"] if not volume.get("read_only"))
    assert service["environment"]["CUDA_CACHE_PATH"].startswith(writable_paths)


def test_the_build_stage_has_git_and_the_commit_argument_when_it_compiles():
    instructions = (ROOT / "deploy/containers/Dockerfile").read_text().partition("RUN deploy/install")[0]
    prefix = re.search(r"^RUN micromamba create .*--prefix (\S+) .* git$", instructions, re.MULTILINE)[1]
    assert {f"ENV PATH=$PATH:{prefix}/bin", "ARG DISCERN_COMMIT"} <= set(instructions.splitlines())
