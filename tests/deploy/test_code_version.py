"""The commit in the code version, for the copies of the source from which images and packages are built."""

import re
import shutil
import subprocess

import pytest
from harness import ENVIRONMENT, ROOT
from tools import run_command

CMAKE = shutil.which("cmake")


@pytest.fixture
def checkout(tmp_path):
    run_command("git", "clone", ROOT, tmp_path / "checkout")
    return tmp_path / "checkout"


def get_commit(checkout):
    return run_command("git", "-C", checkout, "rev-parse", "--short=12", "HEAD").stdout.strip()


def generate_version(source_directory, **variables):
    """Returns the code version and CMake's standard error."""
    output = source_directory / "version.cc"
    definitions = (f"-DSOURCE_DIR={source_directory}", "-DVERSION=1.2.3", f"-DOUTPUT={output}")
    command = [CMAKE, *definitions, "-P", ROOT / "cmake/version.cmake"]
    completed = subprocess.run(command, capture_output=True, text=True, timeout=60, env=ENVIRONMENT | variables)
    version = re.search(r'return "(.*)"', output.read_text())[1] if completed.returncode == 0 else None
    return version, " ".join(completed.stderr.split())


def test_the_docker_build_context_has_the_commit_and_is_not_dirty(checkout):
    for pattern in (ROOT / ".dockerignore").read_text().split():
        for path in list(checkout.glob(pattern)):
            run_command("rm", "-rf", path)
    # An empty build argument must not hide the repository's commit.
    assert generate_version(checkout, DISCERN_COMMIT="") == (f"1.2.3+{get_commit(checkout)}", "")
    (checkout / "README.md").write_text("modified")
    assert generate_version(checkout) == (f"1.2.3+{get_commit(checkout)}-dirty", "")


def test_a_copy_with_no_repository_takes_the_commit_from_the_environment(checkout, tmp_path):
    assert generate_version(tmp_path) == ("1.2.3", "")
    assert generate_version(tmp_path, DISCERN_COMMIT="0123abc-dirty") == ("1.2.3+0123abc-dirty", "")
    assert generate_version(tmp_path, DISCERN_CHECKOUT=str(checkout)) == (f"1.2.3+{get_commit(checkout)}", "")


def test_a_missing_git_causes_a_warning(checkout, tmp_path):
    version, stderr = generate_version(checkout, PATH=str(tmp_path))
    assert version == "1.2.3"
    assert "set DISCERN_COMMIT" in stderr


def test_a_commit_that_would_end_the_string_literal_is_rejected(tmp_path):
    version, stderr = generate_version(tmp_path, DISCERN_COMMIT='abc"')
    assert version is None
    assert "DISCERN_COMMIT may contain only" in stderr
