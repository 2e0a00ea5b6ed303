"""A server, a worker and a client that share nothing but a network and copies of two access files."""

import json
import os
import shutil
from contextlib import ExitStack

import pytest
from harness import BIN, TINY_SPEC, Cli, wait_until
from tools import run_command, skip_without_root_and

pytestmark = skip_without_root_and("ip")


@pytest.fixture
def hosts():
    """Maps each role to the command prefix for its network namespace. veth pairs link the server to the others."""
    names = {role: f"discern-{os.getpid()}-{role}" for role in ("server", "worker", "client")}
    with ExitStack() as stack:
        for name in names.values():
            run_command("ip", "netns", "add", name)
            stack.callback(run_command, "ip", "netns", "delete", name)
            run_command("ip", "-n", name, "link", "set", "lo", "up")
        for subnet, role in enumerate(("worker", "client")):
            run_command(
                "ip", "-n", names["server"], "link", "add", role, "type", "veth", "peer", "server", "netns", names[role]
            )
            for host, (name, link) in enumerate(((names["server"], role), (names[role], "server")), 1):
                run_command("ip", "-n", name, "address", "add", f"10.0.{subnet}.{host}/24", "dev", link)
                run_command("ip", "-n", name, "link", "set", link, "up")
        run_command("ip", "-n", names["client"], "route", "add", "default", "via", "10.0.1.1")
        yield {role: ("ip", "netns", "exec", name) for role, name in names.items()}


def test_an_experiment_runs_over_tls_and_wrong_credentials_are_rejected(hosts, start_daemon, tmp_path):
    for port, state in ((7411, tmp_path / "state"), (7412, tmp_path / "other")):
        flags = ("--state", state, "--listen", f"0.0.0.0:{port}", "--advertise", "10.0.0.1")
        start_daemon(*hosts["server"], BIN / "discern-server", *flags)
        wait_until((state / "client.access").exists)
    start_daemon(
        *hosts["worker"], BIN / "discern-worker", "--access", shutil.copy(tmp_path / "state/worker.access", tmp_path)
    )
    valid_access, other_access = (
        json.loads((tmp_path / name / "client.access").read_text()) for name in ("state", "other")
    )

    def make_client(access):
        (tmp_path / "client.access").write_text(json.dumps(access))
        cli = Cli("--access", tmp_path / "client.access")
        cli.command[:0] = hosts["client"]
        return cli

    assert make_client(valid_access).run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"
    assert (
        "token is missing or wrong"
        in make_client(valid_access | {"token": other_access["token"]})("list", status=3).stderr
    )
    assert (
        "certificate is not the one"
        in make_client(valid_access | {"address": other_access["address"]})("list", status=3).stderr
    )
