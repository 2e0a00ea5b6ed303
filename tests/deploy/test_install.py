"""The installed programs, run outside the checkout. Each test does a clean build."""

import json
import shutil

import pytest
from harness import EXAMPLES, ROOT
from tools import run_command

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")]


def assert_distinguishes(prefix, directory):
    spec = shutil.copy(EXAMPLES / "differential.yaml", directory)
    completed = run_command(prefix / "bin/discern", "--json", "run", spec, env={"HOME": str(directory)}, cwd=directory)
    result = json.loads(completed.stdout)["result"]
    assert result["test"]["accuracy"] > 0.92
    commit = run_command("git", "-C", ROOT, "rev-parse", "--short=12", "HEAD").stdout.strip()
    assert commit in result["provenance"]["code_version"]


def test_an_installation_from_a_clone_outlives_the_checkout(tmp_path):
    run_command("git", "clone", ROOT.as_uri(), tmp_path / "checkout")
    run_command(tmp_path / "checkout/deploy/install", tmp_path / "installed", timeout=3600)
    shutil.rmtree(tmp_path / "checkout")
    assert_distinguishes(tmp_path / "installed", tmp_path)


def test_the_packages_install_and_only_the_worker_requires_libtorch(tmp_path):
    run_command(ROOT / "dev", "package", timeout=3600)
    prefix = tmp_path / "installed"
    options = ("--yes", "--prefix", prefix, "--override-channels", "-c", ROOT / "build/packages", "-c", "conda-forge")
    run_command("micromamba", "create", *options, "discern", "discern-server")
    assert not list(prefix.glob("lib/libtorch*"))
    run_command("micromamba", "install", *options, "discern-worker")
    assert_distinguishes(prefix, tmp_path)
