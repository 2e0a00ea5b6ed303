"""The dependencies of deploy/install and of the conda packages, checked without compiling the programs."""

import json
import re
import shutil
import subprocess

import pytest
from harness import ENVIRONMENT, ROOT
from tools import run_command, write_script

MICROMAMBA = shutil.which("micromamba")
OLDEST_HOST = {"CONDA_OVERRIDE_GLIBC": "2.28", "CONDA_OVERRIDE_CUDA": "13.0"}
needs_micromamba = pytest.mark.skipif(not MICROMAMBA, reason="needs micromamba")


def run_install(directory, flavour, host_glibc):
    """Runs deploy/install with a micromamba that writes its solution to standard output and then fails."""
    write_script(directory / "getconf", f"echo glibc {host_glibc}")
    solve = f'"{MICROMAMBA}" "$@" --dry-run --json'
    write_script(directory / "micromamba", f'echo "__glibc=$CONDA_OVERRIDE_GLIBC" >&2; {solve}; exit 1')
    command = [ROOT / "deploy/install", f"--{flavour}", directory / "installed"]
    env = ENVIRONMENT | {"PATH": f"{directory}:{ENVIRONMENT['PATH']}"}
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=env)


@needs_micromamba
@pytest.mark.parametrize(("flavour", "host_glibc"), [("cpu", "2.28"), ("cuda", "2.41")])
def test_install_solves_for_glibc_2_28_on_any_host(tmp_path, flavour, host_glibc):
    completed = run_install(tmp_path, flavour, host_glibc)
    assert "__glibc=2.28\n" in completed.stderr
    versions = {package["name"]: package["version"] for package in json.loads(completed.stdout)["actions"]["LINK"]}
    assert versions["sysroot_linux-64"] == "2.28"


@pytest.mark.parametrize("host_glibc", ["2.9", "2.17"])
def test_install_rejects_a_host_with_an_older_glibc(tmp_path, host_glibc):
    completed = run_install(tmp_path, "cpu", host_glibc)
    assert completed.returncode == 2
    assert f"needs glibc 2.28 or later, but this host has glibc {host_glibc}" in completed.stderr


@needs_micromamba
def test_install_needs_no_binutils_on_the_host(tmp_path):
    """The Dockerfile's build stage has none. A one-function library replaces the project."""
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "deploy", checkout / "deploy")
    shutil.copy(ROOT / "CMakePresets.json", checkout)
    (checkout / "stub.cc").write_text("int GetZero() { return 0; }\n")
    (checkout / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 4.4)\nproject(stub CXX)\nadd_library(stub stub.cc)\ninstall(TARGETS stub)\n"
    )
    for tool in ("ar", "as", "ld", "ranlib"):
        write_script(tmp_path / tool, f"echo the host has no {tool} >&2; exit 127")
    env = ENVIRONMENT | {"PATH": f"{tmp_path}:{ENVIRONMENT['PATH']}"}
    run_command(checkout / "deploy/install", tmp_path / "installed", env=env, timeout=1800)
    assert list(tmp_path.glob("installed/lib*/libstub.a"))


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def flavour(request):
    return request.param


@pytest.fixture(scope="module")
def outputs(flavour, tmp_path_factory):
    """The rendered and solved outputs of the recipe, by package name."""
    flags = ["--recipe", ROOT / "deploy/conda", "--channel=conda-forge", "--render-only", "--with-solve"]
    flags += ["--output-dir", tmp_path_factory.mktemp("packages")]
    if flavour == "cuda":
        flags += ["--variant-config", ROOT / "deploy/conda/variants-cuda.yaml"]
    completed = run_command("rattler-build", "build", *flags, env=ENVIRONMENT | OLDEST_HOST, timeout=1800)
    return {output["recipe"]["package"]["name"]: output for output in json.loads(completed.stdout)}


def get_run_dependencies(output):
    return [entry.get("spec") or entry["source"] for entry in output["finalized_dependencies"]["run"]["depends"]]


def test_each_package_declares_its_variant_and_its_runtime_libraries(flavour, outputs):
    assert outputs.keys() == {"discern", "discern-server", "discern-worker"}
    for name, output in outputs.items():
        build, dependencies = output["recipe"]["build"], get_run_dependencies(output)
        assert build["string"].startswith(f"{flavour}_")
        assert build["variant"]["down_prioritize_variant"] == (flavour == "cuda")
        assert "__glibc >=2.28,<3.0.a0" in dependencies
        assert any(spec.startswith("libstdcxx >=") for spec in dependencies)
        assert any(re.match(rf"libtorch \S+ {flavour}", spec) for spec in dependencies) == (name == "discern-worker")


def test_the_recipe_builds_with_the_versions_of_the_environment_file(flavour, outputs):
    requirements = outputs["discern-worker"]["recipe"]["staging_caches"][0]["requirements"]
    specs = requirements["build"] + requirements["host"]
    specs = [spec.replace("_linux-64", "").replace(".*", "").split() for spec in specs]
    recipe_pins = {name: constraints for name, *constraints in specs if constraints}
    text = (ROOT / f"deploy/environments/{flavour}.yaml").read_text().replace("_linux-64", "").replace(".*", "")
    environment_pins = {name: version.split("=") for name, version in re.findall(r"- ([\w-]+)=(\S+)", text)}
    environment_pins |= {"gcc": environment_pins["gxx"], "cuda-nvcc": environment_pins.get("cuda-version")}
    assert recipe_pins["sysroot"] == ["2.28"]
    assert recipe_pins == {name: environment_pins[name] for name in recipe_pins}


@needs_micromamba
def test_the_three_packages_install_together_on_glibc_2_28(outputs, tmp_path):
    specs = {spec for output in outputs.values() for spec in get_run_dependencies(output)}
    flags = ("--dry-run", "--yes", "--prefix", tmp_path / "installed", "--override-channels", "--channel=conda-forge")
    run_command(MICROMAMBA, "create", *flags, *specs, env=ENVIRONMENT | OLDEST_HOST)
