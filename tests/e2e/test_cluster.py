"""A server, workers and the CLI as separate processes over TCP, and recovery when one is killed."""

import json
import os
import signal
import stat
import subprocess

from harness import (
    BIN,
    ENDLESS_SPEC,
    ENVIRONMENT,
    FIXED_BUDGET_SPEC,
    TINY_SPEC,
    Cli,
    find_local_server_pid,
    is_running,
    list_child_pids,
    pause_trials_when,
    resume_trials,
    wait_until,
)


def test_a_killed_workers_trial_finishes_on_the_other(cluster):
    cli = cluster.cli
    # The workers start one at a time, so that `first_slot` identifies the process `first`.
    first = cluster.start_worker()
    [first_slot] = wait_until(lambda: cli.run_json("workers"))
    second = cluster.start_worker()
    wait_until(lambda: len(cli.run_json("workers")) == 2)
    experiment = cli.submit(FIXED_BUDGET_SPEC)
    pause_trials_when(lambda: cli.run_json("metrics", experiment), first.pid, second.pid)
    idle, busy = sorted(cli.run_json("workers"), key=lambda slot: slot["trial"])
    assert (busy["trial"], idle["trial"]) == ("experiments/1/trials/1", "")

    busy_worker = first if busy["name"] == first_slot["name"] else second
    [child_pid] = list_child_pids(busy_worker.pid)
    busy_worker.kill()
    resume_trials(first.pid, second.pid)
    finished = cli.run_json("watch", experiment)

    assert finished["result"]["verdict"] == "VERDICT_DISTINGUISHED"
    assert finished["trials"][0]["attempts"] == 2
    log = cli("logs", experiment).stdout
    assert f"Lost contact with {busy['name']}" in log
    assert f"attempt 2  Started by {idle['name']}" in log
    assert not is_running(child_pid)


def test_two_workers_share_a_sweep_of_more_than_one_page(cluster):
    cluster.start_worker()
    cluster.start_worker()
    wait_until(lambda: len(cluster.cli.run_json("workers")) == 2)
    experiment = cluster.cli.submit(ENDLESS_SPEC + "sweep: {repeats: 250}")
    wait_until(lambda: all(worker["trial"] for worker in cluster.cli.run_json("workers")))

    cancelled = cluster.cli.run_json("cancel", experiment)

    assert [trial["number"] for trial in cancelled["trials"]] == list(range(1, 251))
    assert sum(trial["attempts"] for trial in cancelled["trials"]) == 2
    assert {trial["state"] for trial in cancelled["trials"]} == {"STATE_CANCELLED"}
    assert "was cancelled" in cluster.cli("watch", experiment, status=1).stderr
    assert cluster.cli.run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"


def test_repeated_crashes_and_a_nan_loss_fail_only_their_own_trials(cluster):
    cli = cluster.cli
    worker = cluster.start_worker()
    experiment = cli.submit(ENDLESS_SPEC)
    for attempt in range(1, 6):
        wait_until(lambda attempt=attempt: cli.run_json("get", experiment)["trials"][0]["attempts"] == attempt)
        os.kill(list_child_pids(worker.pid)[0], signal.SIGSEGV)
    crashed = cli.run_json("watch", experiment, status=1)
    assert "5 consecutive attempts failed without a new checkpoint" in crashed["error"]
    assert "last error: the trial's process was killed by signal 11" in crashed["error"]

    diverged = cli.run_json("run", "--set", "training.learning_rate=1e30", spec=TINY_SPEC, status=1)
    assert "loss became NaN" in diverged["error"]
    assert diverged["trials"][0]["attempts"] == 1
    assert cli.run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"


def test_sigterm_requeues_the_trial(cluster):
    worker = cluster.start_worker()
    experiment = cluster.cli.submit(ENDLESS_SPEC)
    cluster.cli.wait_for_training(experiment)
    worker.terminate()
    assert worker.wait(30) == 0
    assert cluster.cli.run_json("get", experiment)["trials"][0]["state"] == "STATE_QUEUED"


def test_a_run_survives_a_killed_server(cluster):
    access = (cluster.state / "client.access").read_text()
    experiment = cluster.cli.submit(FIXED_BUDGET_SPEC)
    watch = cluster.cli.start("--json", "watch", experiment)
    watch.stderr.readline()
    worker = cluster.start_worker()
    pause_trials_when(lambda: cluster.cli.run_json("metrics", experiment), worker.pid)
    cluster.server.kill()
    cluster.server.wait()
    resume_trials(worker.pid)
    cluster.start_server()

    finished = json.loads(watch.communicate(timeout=120)[0])

    assert (finished["state"], finished["trials"][0]["attempts"]) == ("STATE_SUCCEEDED", 1)
    steps = [int(event["metric"]["step"]) for event in cluster.cli.run_json("metrics", experiment)]
    assert steps == sorted(set(steps))
    assert (cluster.state / "client.access").read_text() == access
    assert cluster.query_database("PRAGMA integrity_check") == [("ok",)]


def test_an_upload_that_cannot_be_stored_fails_its_trial_and_frees_the_worker(cluster):
    cluster.start_worker()
    (cluster.state / "artifacts").write_text("a regular file, where the server needs a directory")
    assert "could not store weights.safetensors" in cluster.cli("run", spec=TINY_SPEC, status=1).stderr
    (cluster.state / "artifacts").unlink()
    assert cluster.cli.run_spec(TINY_SPEC)["verdict"] == "VERDICT_DISTINGUISHED"


def test_the_local_service_leaves_a_servers_access_files_valid(cluster):
    access = (cluster.state / "client.access").read_text()
    experiment = cluster.cli.submit(TINY_SPEC)
    local = Cli("--state", cluster.state)
    assert local.run_json("cancel", experiment)["state"] == "STATE_CANCELLED"
    assert find_local_server_pid(cluster.state) is None
    cluster.server.terminate()
    cluster.server.wait()

    assert len(local.run_json("list")) == 1
    service_pid = find_local_server_pid(cluster.state)
    os.kill(service_pid, signal.SIGTERM)
    wait_until(lambda: not is_running(service_pid))
    cluster.start_server()
    assert (cluster.state / "client.access").read_text() == access


def test_ctrl_c_detaches_from_a_remote_run(cluster, tmp_path):
    (tmp_path / "spec.yaml").write_text(TINY_SPEC)
    run = cluster.cli.start("run", tmp_path / "spec.yaml")
    assert run.stderr.readline() == "Submitted experiment 1\n"
    run.send_signal(signal.SIGINT)
    assert f"discern --access {cluster.state}/client.access watch 1" in run.communicate(timeout=30)[1]
    assert run.returncode == 130
    assert cluster.cli.run_json("get", "1")["state"] == "STATE_QUEUED"


def test_access_needs_the_right_token(cluster, tmp_path):
    for name in ("client.access", "worker.access"):
        assert stat.S_IMODE((cluster.state / name).stat().st_mode) == 0o600
    forged = tmp_path / "forged.access"
    forged.write_text(json.dumps(json.loads((cluster.state / "client.access").read_text()) | {"token": "0" * 64}))
    assert "the token is missing or wrong" in Cli("--access", forged)("list", status=3).stderr
    assert "client.access" in Cli("--access", cluster.state / "worker.access")("list", status=3).stderr
    assert cluster.spawn("discern-worker", "--access", forged).wait(60) == 3

    environment = ENVIRONMENT | {"DISCERN_ACCESS": str(cluster.state / "client.access")}
    assert Cli().start("--json", "list", env=environment).communicate()[0] == "[]\n"
    cluster.server.terminate()
    assert cluster.server.wait(30) == 0
    assert "cannot reach" in cluster.cli("list", status=3).stderr


def test_a_worker_rejects_an_unavailable_device(cluster):
    flags = ["--access", cluster.state / "worker.access", "--device", "cuda:99"]
    completed = subprocess.run([BIN / "discern-worker", *flags], capture_output=True, text=True, timeout=60)
    assert completed.returncode == 2
    assert "built without CUDA" in completed.stderr


def test_a_cpu_without_bf16_trains_in_float32(cluster):
    cluster.start_worker(env=ENVIRONMENT | {"ATEN_CPU_CAPABILITY": "avx2"})
    result = cluster.cli.run_spec(TINY_SPEC)
    assert (result["provenance"]["precision"], result["verdict"]) == ("PRECISION_FLOAT32", "VERDICT_DISTINGUISHED")
    assert "no bf16" in cluster.cli("run", "--set", "training.precision=bf16", spec=TINY_SPEC, status=1).stderr
