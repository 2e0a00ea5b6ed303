"""The programs must start on a host whose glibc is older than the build host's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN

OLDEST_SUPPORTED_GLIBC = (2, 28)


def read_required_glibc_versions(program):
    """Returns the suffix of each GLIBC_ symbol version that the dynamic loader requires for the program."""
    compiler = Path(sys.executable).with_name("cc")
    readelf = subprocess.check_output([compiler, "-print-prog-name=readelf"], text=True).strip()
    output = subprocess.check_output([readelf, "--version-info", "--wide", program], text=True, env={"LC_ALL": "C"})
    return set(re.findall(r"Name: GLIBC_(\S+)", output))


def is_supported(version):
    # The versions with no number, such as ABI_DT_RELR, are private or newer than 2.28.
    return version[0].isdigit() and tuple(map(int, version.split("."))) <= OLDEST_SUPPORTED_GLIBC


@pytest.mark.parametrize("program", ["discern", "discern-server", "discern-worker"])
def test_a_program_requires_no_symbol_version_above_glibc_2_28(program):
    versions = read_required_glibc_versions(BIN / program)
    assert versions
    assert sorted(version for version in versions if not is_supported(version)) == []
