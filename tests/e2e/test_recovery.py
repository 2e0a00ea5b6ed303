"""Checkpoints, retry and drain, with real processes."""

import json
import signal
import time
from pathlib import Path

import pytest
from harness import (
    ENDLESS_SPEC,
    FIXED_BUDGET_SPEC,
    TINY_SPEC,
    Cli,
    list_child_pids,
    pause_trials_when,
    read_text_or_empty,
    resume_trials,
    wait_until,
)


@pytest.mark.parametrize(("signal_number", "checkpoint_seconds"), [(signal.SIGKILL, 0.1), (signal.SIGTERM, 3600)])
def test_a_trial_resumed_on_another_worker_is_bit_identical_to_an_uninterrupted_one(
    start_cluster, signal_number, checkpoint_seconds
):
    cluster = start_cluster(f"--checkpoint-seconds={checkpoint_seconds}")
    cli = cluster.cli
    worker = cluster.start_worker()
    experiment = cli.submit(FIXED_BUDGET_SPEC)
    pause_trials_when(lambda: len(cli.run_json("metrics", experiment)) > 1, worker.pid)
    # SIGKILL needs a periodic checkpoint. On SIGTERM, the trial writes one before it exits.
    if signal_number == signal.SIGKILL:
        pause_trials_when(cluster.has_checkpoint, worker.pid)
    worker.send_signal(signal_number)
    resume_trials(worker.pid)
    cluster.start_worker()

    [resumed] = cli.run_json("watch", experiment)["trials"]
    [baseline] = cli.run_json("run", spec=FIXED_BUDGET_SPEC)["trials"]

    assert (resumed["attempts"], baseline["attempts"]) == (2, 1)
    assert "Resuming after step" in cli("logs", experiment).stdout
    assert resumed["artifacts"][0]["sha256"] == baseline["artifacts"][0]["sha256"]
    for trial in (resumed, baseline):
        del trial["result"]["speed"]
    assert resumed["result"] == baseline["result"]


def test_retry_resumes_a_cancelled_trial_from_its_checkpoint(start_cluster):
    cluster = start_cluster("--checkpoint-seconds=0.1")
    cli = cluster.cli
    worker = cluster.start_worker()
    experiment = cli.submit(FIXED_BUDGET_SPEC)
    pause_trials_when(cluster.has_checkpoint, worker.pid)
    assert cli.run_json("cancel", experiment)["state"] == "STATE_CANCELLED"
    resume_trials(worker.pid)

    assert cli.run_json("retry", experiment)["state"] in ("STATE_QUEUED", "STATE_RUNNING")
    assert cli.run_json("watch", experiment)["result"]["verdict"] == "VERDICT_DISTINGUISHED"
    assert "Resuming after step" in cli("logs", experiment).stdout
    assert "No trial has failed" in cli("retry", experiment).stderr
    cli("retry", "99", status=2)


def test_a_drained_worker_finishes_its_trials_and_exits(cluster):
    cli = cluster.cli
    worker = cluster.start_worker("--slots=2")
    experiment = cli.submit(FIXED_BUDGET_SPEC + "sweep: {repeats: 3}")
    pause_trials_when(lambda: [bool(slot["trial"]) for slot in cli.run_json("workers")] == [True, True], worker.pid)

    slots = cli.run_json("drain", cli.run_json("workers")[0]["name"])
    resume_trials(worker.pid)

    assert [slot["standing"] for slot in slots] == ["STANDING_DRAINING"] * 2
    assert worker.wait(60) == 0
    states = [trial["state"] for trial in cli.run_json("get", experiment)["trials"]]
    assert states == ["STATE_SUCCEEDED", "STATE_SUCCEEDED", "STATE_QUEUED"]
    assert "no worker" in cli("drain", "nobody", status=2).stderr


def test_a_paused_server_expires_no_lease(cluster):
    cluster.start_worker()
    experiment = cluster.cli.submit(ENDLESS_SPEC)
    cluster.cli.wait_for_training(experiment)
    cluster.server.send_signal(signal.SIGSTOP)
    # Longer than the 3-second lease.
    time.sleep(4)
    cluster.server.send_signal(signal.SIGCONT)
    wait_until(lambda: cluster.cli.run_json("metrics", experiment)[-1]["metric"]["seconds"] > 5)
    assert cluster.cli.run_json("get", experiment)["trials"][0]["attempts"] == 1


def test_no_token_shows_in_output_logs_or_process_arguments(cluster, tmp_path):
    with (tmp_path / "output").open("w") as output:
        cluster.server.terminate()
        cluster.server.wait()
        cluster.start_server(stderr=output)
        worker = cluster.start_worker(stdout=output, stderr=output)
        commands = [cluster.cli(*words, spec=spec) for words, spec in ((["run"], TINY_SPEC), (["logs", "1"], None))]
        commands.append(cluster.cli("--json", "workers"))
        commands.append(Cli("--access", cluster.state / "worker.access")("list", status=3))
    pids = [cluster.server.pid, worker.pid, *wait_until(lambda: list_child_pids(worker.pid))]
    visible_text = (
        "".join(completed.stdout + completed.stderr for completed in commands) + (tmp_path / "output").read_text()
    )
    visible_text += "".join(
        read_text_or_empty(Path(f"/proc/{pid}/{part}")) for pid in pids for part in ("cmdline", "environ")
    )
    tokens = [json.loads(file.read_text())["token"] for file in cluster.state.glob("*.access")]
    assert len(tokens) == 4
    assert "--child" in visible_text
    assert not any(token in visible_text for token in tokens)
