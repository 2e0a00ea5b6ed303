"""The units, with no running service manager."""

import configparser
import shutil
from string import Template

import pytest
from harness import BIN, ROOT, Cli, find_free_port, wait_until
from tools import get_minimum_stop_timeout, run_command


def read_service_section(program):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((ROOT / f"deploy/systemd/{program}.service").read_text())
    return parser["Service"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_reads_the_units_without_warnings(tmp_path):
    for unit in (ROOT / "deploy/systemd").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/discern/bin", str(BIN)))
    assert run_command("systemd-analyze", "verify", *tmp_path.glob("*.service")).stderr == ""


def test_the_worker_unit_caches_on_disk_and_has_time_to_stop():
    service = read_service_section("discern-worker")
    assert "--cache ${CACHE_DIRECTORY}" in service["ExecStart"]
    assert service["Environment"].startswith(f"CUDA_CACHE_PATH=%C/{service['CacheDirectory']}/")
    assert int(service["TimeoutStopSec"]) >= get_minimum_stop_timeout()
    # That specifier needs systemd 251, and the units support 247.
    assert not [value for value in service.values() if "%d" in value]


def test_the_commands_of_the_units_start_and_connect(start_daemon, tmp_path):
    state = tmp_path / "state"
    variables = {"STATE_DIRECTORY": state, "CREDENTIALS_DIRECTORY": state, "CACHE_DIRECTORY": tmp_path}

    def start_unit(program):
        command = Template(read_service_section(program)["ExecStart"]).substitute(variables)
        command = command.replace("/opt/discern/bin", str(BIN)).replace("0.0.0.0:7411", f"127.0.0.1:{find_free_port()}")
        start_daemon(*command.split())

    start_unit("discern-server")
    wait_until(lambda: (state / "client.access").exists() and (state / "worker.access").exists())
    start_unit("discern-worker")
    wait_until(lambda: Cli("--access", state / "client.access").run_json("workers"))
