"""Third-party clients, over TLS with the server's self-signed certificate."""

import json
import sys
import urllib.request
from contextlib import suppress

import pytest
from harness import BIN, ENVIRONMENT, ROOT, find_free_port, wait_until
from tools import run_command


@pytest.fixture
def service(tmp_path, start_daemon):
    """Starts a server and a worker, and returns the state directory and the metrics port."""
    state, metrics_port = tmp_path / "state", find_free_port()
    # Listening on any address other than 127.0.0.1 enables TLS.
    start_daemon(
        BIN / "discern-server", "--state", state, "--listen", "127.0.0.2:0", "--metrics", f"127.0.0.2:{metrics_port}"
    )
    wait_until((state / "client.access").exists)
    start_daemon(BIN / "discern-worker", "--access", state / "worker.access")
    return state, metrics_port


def test_grpcurl_submits_and_polls(service):
    state, _ = service
    access = json.loads((state / "client.access").read_text())

    def call_method(method, request):
        flags = ["-cacert", state / "tls.crt", "-authority", "discern", "-d", json.dumps(request)]
        flags += ["-expand-headers", "-H", "authorization: Bearer ${TOKEN}"]
        target = (access["address"], f"discern.v1.ExperimentService/{method}")
        return json.loads(
            run_command("grpcurl", *flags, *target, env={"PATH": ENVIRONMENT["PATH"], "TOKEN": access["token"]}).stdout
        )

    spec = {"differential": {"cipher": "speck32/64", "rounds": 3}, "training": {"samples": 20_000}}
    name = call_method("CreateExperiment", {"experiment": {"spec": spec}})["name"]
    result = wait_until(lambda: call_method("GetExperiment", {"name": name}).get("result"))
    assert result["verdict"] == "VERDICT_DISTINGUISHED"


def test_the_python_example_submits_and_polls(service, tmp_path):
    outputs = (f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}")
    run_command(
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        "-I",
        ROOT / "proto",
        *outputs,
        *ROOT.glob("proto/discern/v1/*.proto"),
    )
    example = (sys.executable, ROOT / "examples/client.py", service[0] / "client.access")
    assert "The network distinguishes" in run_command(*example, env=ENVIRONMENT | {"PYTHONPATH": str(tmp_path)}).stdout


def test_prometheus_scrapes_the_server(service, tmp_path, start_daemon):
    state, metrics_port = service
    job = {
        "job_name": "discern",
        "scheme": "https",
        "scrape_interval": "1s",
        "tls_config": {"ca_file": str(state / "tls.crt"), "server_name": "discern"},
        "authorization": {"credentials_file": str(state / "metrics.token")},
        "static_configs": [{"targets": [f"127.0.0.2:{metrics_port}"]}],
    }
    (config := tmp_path / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{find_free_port()}"
    start_daemon(
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path}/tsdb",
        f"--web.listen-address={address}",
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query_worker_counts():
        with suppress(OSError), opener.open(f"http://{address}/api/v1/query?query=sum(discern_workers)") as response:
            return [row["value"][1] for row in json.load(response)["data"]["result"]]

    wait_until(lambda: query_worker_counts() == ["1"])
