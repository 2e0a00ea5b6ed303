"""How ./dev downloads micromamba on a host that has none. A fake curl serves the release."""

import hashlib
import shutil
import subprocess

import pytest
from harness import ROOT

FAKE_MICROMAMBA = '#!/bin/sh\necho "micromamba was asked to $*"\nexit 1\n'
FAKE_CURL = """#!/bin/sh
for word; do [ "$last" = -o ] && out=$word; last=$word; done
case $word in
  https://github.com/mamba-org/*.sha256) printf %s "$PUBLISHED" >"$out" ;;
  https://github.com/mamba-org/*) printf %s "$PROGRAM" >"$out" ;;
esac
"""
REQUIRED_TOOLS = "bash chmod dirname flock head mkdir mktemp mv readlink rm sed sha256sum tail uname"


@pytest.mark.parametrize("is_intact", [True, False])
def test_micromamba_runs_only_if_it_matches_its_checksum(tmp_path, is_intact):
    for tool in REQUIRED_TOOLS.split():
        (tmp_path / tool).symlink_to(shutil.which(tool))
    (tmp_path / "curl").write_text(FAKE_CURL)
    (tmp_path / "curl").chmod(0o755)
    environment = {
        "PATH": str(tmp_path),
        "HOME": str(tmp_path),
        "PUBLISHED": hashlib.sha256(FAKE_MICROMAMBA.encode()).hexdigest(),
        "PROGRAM": FAKE_MICROMAMBA if is_intact else FAKE_MICROMAMBA + "# changed",
    }

    completed = subprocess.run([ROOT / "dev", "build"], env=environment, capture_output=True, text=True, timeout=60)

    assert completed.returncode == 1
    assert ("micromamba was asked to env create" in completed.stderr) == is_intact
    assert ("does not match its published checksum" in completed.stderr) != is_intact
    assert (tmp_path / ".cache/discern/micromamba").exists() == is_intact
