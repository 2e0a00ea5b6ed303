"""TLS, tokens, Prometheus metrics, and the assignment of trials to workers."""

import json
import signal
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest
from harness import (
    BIN,
    ENDLESS_SPEC,
    FIXED_BUDGET_SPEC,
    TIME_BUDGET_SPEC,
    TINY_SPEC,
    Cli,
    find_free_port,
    pause_trials_when,
    resume_trials,
    wait_until,
)

# Any address other than 127.0.0.1 and ::1 enables TLS. 127.0.0.2 is still a loopback address.
TLS_FLAGS = ("--advertise", "127.0.0.2")


@pytest.fixture
def make_certificate(tmp_path):
    """A function that creates a self-signed certificate for the name "discern", and returns the server's TLS flags."""

    def make(name, *key_flags):
        files = (tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
        key_flags = key_flags or ("-newkey", "rsa:2048", "-nodes", "-keyout", files[1])
        subject = ("-subj", "/CN=discern", "-addext", "subjectAltName=DNS:discern")
        subprocess.run(
            ["openssl", "req", "-x509", *subject, "-out", files[0], *key_flags], check=True, capture_output=True
        )
        return ("--tls-certificate", files[0], "--tls-key", files[1])

    return make


def write_modified_access_file(cluster, role, **fields):
    """Copies the access file of `role` with `fields` replaced, and returns the copy's path."""
    path = cluster.state.parent / "modified.access"
    path.write_text(json.dumps(json.loads((cluster.state / f"{role}.access").read_text()) | fields))
    return path


def test_the_server_makes_a_certificate_once_and_advertises_its_address(start_cluster):
    cluster = start_cluster(*TLS_FLAGS)
    access = json.loads((cluster.state / "client.access").read_text())
    assert access["address"].startswith("127.0.0.2:")
    assert access["certificate"] == (cluster.state / "tls.crt").read_text()
    cluster.server.terminate()
    assert cluster.server.wait() == 0
    cluster.start_server()
    assert json.loads((cluster.state / "client.access").read_text()) == access
    forwarded = write_modified_access_file(
        cluster, "client", address=access["address"].replace("127.0.0.2", "127.0.0.1")
    )
    assert Cli("--access", forwarded).run_json("list") == []


def test_a_wrong_token_or_certificate_is_refused(start_cluster, make_certificate):
    cluster = start_cluster(*make_certificate("ours"))
    cluster.start_worker()
    assert cluster.cli.run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"
    other = make_certificate("other")[1].read_text()
    for fields, status, expected_error in (
        ({"token": "0" * 64}, 3, "the token is missing or wrong"),
        ({"certificate": other}, 3, "certificate is not the one in the access file"),
        ({"certificate": "", "address": "127.0.0.2:1"}, 2, "has no readable certificate"),
    ):
        assert (
            expected_error
            in Cli("--access", write_modified_access_file(cluster, "client", **fields))("list", status=status).stderr
        )
        command = [BIN / "discern-worker", "--access", write_modified_access_file(cluster, "worker", **fields)]
        worker = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (worker.returncode, expected_error in worker.stderr) == (status, True)
    Cli("--access", write_modified_access_file(cluster, "client", certificate=""))("list", status=3)


def test_a_renewed_certificate_keeps_access_files_valid_and_its_key_private(start_cluster, make_certificate):
    flags = make_certificate("ours")
    cluster = start_cluster(*flags)
    old_access = write_modified_access_file(cluster, "client")
    renewed = make_certificate("renewed", "-key", flags[3])[1].read_text()
    flags[1].write_text(renewed + flags[3].read_text())
    wait_until(lambda: json.loads((cluster.state / "client.access").read_text())["certificate"] == renewed)
    assert Cli("--access", old_access).run_json("list") == []


def test_deleting_an_access_file_revokes_its_token_and_closes_its_streams(cluster):
    worker = cluster.start_worker()
    revoked_cli = Cli("--access", write_modified_access_file(cluster, "client"))
    experiment = revoked_cli.submit(FIXED_BUDGET_SPEC)
    pause_trials_when(lambda: revoked_cli.run_json("metrics", experiment), worker.pid)
    queued = revoked_cli.submit(ENDLESS_SPEC)
    watcher = revoked_cli.start("watch", queued)
    assert watcher.stderr.readline()
    (cluster.state / "client.access").unlink()
    assert watcher.wait(60) == 3
    revoked_cli("list", status=3)
    resume_trials(worker.pid)
    finished = cluster.cli.run_json("watch", experiment)
    assert (finished["state"], finished["trials"][0]["attempts"]) == ("STATE_SUCCEEDED", 1)


def test_bad_secrets_are_refused_at_start(tmp_path, make_certificate):
    (short_token := tmp_path / "short").write_text("hunter2\n")
    (token := tmp_path / "token").write_text("a" * 32)
    for flags, expected_error in (
        ((*make_certificate("ours")[:2], *make_certificate("other")[2:]), "are not a PEM certificate and its key"),
        (("--client-token", short_token), "16 or more"),
        (("--client-token", token, "--worker-token", token), "the worker token must differ"),
    ):
        command = [BIN / "discern-server", "--state", tmp_path / "state", "--listen", "127.0.0.1:0", *flags]
        server = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (server.returncode, expected_error in server.stderr) == (2, True)


def test_metrics_need_their_token_and_follow_the_queue(start_cluster, make_certificate):
    port = find_free_port()
    flags = make_certificate("ours")
    cluster = start_cluster(*flags, "--metrics", f"127.0.0.1:{port}")
    context = ssl.create_default_context(cafile=flags[1])
    context.check_hostname = False
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))

    def scrape_metrics(token):
        request = urllib.request.Request(
            f"https://127.0.0.1:{port}/metrics", None, {"Authorization": f"Bearer {token}"}
        )
        lines = opener.open(request).read().decode().splitlines()
        return {line.split()[0]: int(line.split()[1]) for line in lines if not line.startswith("#")}

    with pytest.raises(urllib.error.HTTPError, match="401"):
        scrape_metrics(json.loads((cluster.state / "client.access").read_text())["token"])
    cluster.start_worker()
    for spec in (TINY_SPEC, ENDLESS_SPEC, TINY_SPEC):
        cluster.cli.submit(spec)
    cluster.cli.wait_for_training("2")
    metrics = scrape_metrics((cluster.state / "metrics.token").read_text())
    assert metrics.pop('discern_training_samples_per_second{device="cpu"}') > 0
    assert {name for name, value in metrics.items() if value != 0} == {
        'discern_trials{state="queued"}',
        'discern_trials{state="running"}',
        'discern_attempts_total{ending="succeeded"}',
        'discern_workers{device="cpu",state="busy"}',
    }


def test_a_trial_that_requires_a_gpu_stays_queued_with_a_wait_reason(cluster):
    waiting = cluster.cli.submit(TINY_SPEC + "device: gpu")
    assert "no worker is connected" in cluster.cli("get", waiting).stdout
    cluster.start_worker()
    assert cluster.cli.run_json("run", spec=TINY_SPEC)["state"] == "STATE_SUCCEEDED"
    assert cluster.cli.run_json("get", waiting)["trials"][0]["waiting"] == "no connected worker has a GPU"


def test_requesting_a_gpu_on_a_host_without_one_is_an_error(local, cluster):
    if local.run_json("workers")[0]["device"] != "cpu":
        pytest.skip("this machine has a GPU")
    assert "no worker on this machine has a GPU" in local("run", spec=TINY_SPEC + "device: gpu", status=1).stderr
    command = [BIN / "discern-worker", "--access", cluster.state / "worker.access", "--device", "cuda"]
    worker = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert worker.returncode == 2
    assert "--device cuda: this worker was built without CUDA" in worker.stderr


def test_slots_run_trials_concurrently_and_sigterm_requeues_them_all(cluster):
    worker = cluster.start_worker("--slots", "2")
    experiment = cluster.cli.submit(ENDLESS_SPEC + "sweep: {repeats: 2}")
    wait_until(lambda: len({event["trial"] for event in cluster.cli.run_json("metrics", experiment)}) == 2)
    slots = cluster.cli.run_json("workers")
    assert {slot["trial"] for slot in slots} == {f"experiments/{experiment}/trials/{number}" for number in (1, 2)}
    assert all("lstm" in slot["catalog"] for slot in slots)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert [trial["state"] for trial in cluster.cli.run_json("get", experiment)["trials"]] == ["STATE_QUEUED"] * 2


def test_a_worker_drains_the_queue_and_then_exits_when_idle(cluster):
    # The first trial lasts longer than the idle timeout.
    experiments = [cluster.cli.submit(spec) for spec in (TIME_BUDGET_SPEC, TINY_SPEC)]
    assert cluster.start_worker("--exit-when-idle", "3").wait(60) == 0
    assert [cluster.cli.run_json("get", id)["state"] for id in experiments] == ["STATE_SUCCEEDED"] * 2
