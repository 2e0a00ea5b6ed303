"""The state directory: deleting, backups, and a full disk."""

import json
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from harness import (
    BIN,
    ENDLESS_SPEC,
    FIXED_BUDGET_SPEC,
    ROOT,
    TINY_SPEC,
    Cli,
    generate_samples,
    pause_trials_when,
    resume_trials,
    wait_until,
)
from relay import Relay


def run_server_command(*flags, status=0):
    """Runs discern-server until it exits, asserts that its exit code is `status`, and returns its standard error."""
    completed = subprocess.run([BIN / "discern-server", *flags], capture_output=True, text=True, timeout=120)
    assert completed.returncode == status, completed.stderr
    return completed.stderr


def sum_file_sizes(directory):
    """Returns the total size in bytes, without the file that reserves disk space."""
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file() and file.name != "reserve")


def test_delete_frees_the_disk_and_keeps_data_that_another_experiment_read(cluster, tmp_path):
    cli = cluster.cli
    cluster.start_worker()
    cli.run_spec(TINY_SPEC)
    generate_samples(tmp_path, TINY_SPEC, 1000)
    for _ in range(2):
        cli("score", "1", tmp_path / "samples.npz", "--out", tmp_path / "scores.npy")
    large = cli.submit(ENDLESS_SPEC + "sweep: {repeats: 10000}")
    assert "cancel it first" in cli("delete", large, status=2).stderr
    cli("cancel", large)
    before = sum_file_sizes(cluster.state)

    for experiment in (large, "1", "2"):
        cli("delete", experiment)
    assert len(list(cluster.state.glob("artifacts/data-*"))) == 1
    assert cli.run_json("delete", "3") == {}

    assert cli.run_json("list") == []
    assert not list(cluster.state.glob("artifacts/*"))
    assert before > 3e6 > 10 * sum_file_sizes(cluster.state)
    assert "no experiment 3" in cli("delete", "3", status=2).stderr


def test_a_deletion_whose_response_is_lost_succeeds(cluster, tmp_path):
    cluster.cli("cancel", cluster.cli.submit(TINY_SPEC))

    class LossyRelay(Relay):
        """Drops the first response after the deletion is committed, and its connection."""

        def should_drop_response(self, initial_cut_count):
            [[self.cut_count]] = cluster.query_database("SELECT count(*) FROM deletions")
            return super().should_drop_response(initial_cut_count)

    access = json.loads((cluster.state / "client.access").read_text())
    with closing(LossyRelay(int(access["address"].rpartition(":")[2]))) as relay:
        (tmp_path / "relay.access").write_text(json.dumps(access | {"address": f"127.0.0.1:{relay.port}"}))
        assert Cli("--access", tmp_path / "relay.access")("delete", "1").stdout == "Deleted experiment 1\n"
        assert relay.cut_count == 1


def test_a_backup_of_a_busy_server_restores_results_and_checkpoints(start_cluster, tmp_path):
    cluster = start_cluster("--checkpoint-seconds=0.05")
    cli = cluster.cli
    worker = cluster.start_worker()
    finished = cli.run_json("run", spec=TINY_SPEC)
    running = cli.submit(FIXED_BUDGET_SPEC)
    pause_trials_when(cluster.has_checkpoint, worker.pid)
    backup = tmp_path / "backup"
    # The trial keeps replacing its checkpoint during the backup.
    backup_process = cluster.spawn("discern-server", "--state", cluster.state, "--backup", f"{backup}/")
    pause_trials_when(lambda: backup_process.poll() is not None, worker.pid)
    assert backup_process.returncode == 0
    assert "not empty" in run_server_command("--state", cluster.state, "--restore", backup, status=2)
    access = (cluster.state / "client.access").read_text()
    cluster.stop()
    shutil.rmtree(cluster.state)

    run_server_command("--state", cluster.state, "--restore", backup)
    restored = start_cluster()
    restored.start_worker()

    assert (cluster.state / "client.access").read_text() == access
    assert cli.run_json("get", "1") == finished
    cli("download", "1", "--out", tmp_path / "model")
    assert cli.run_json("watch", running)["state"] == "STATE_SUCCEEDED"
    assert "Resuming after step" in cli("logs", running).stdout

    (backup / "artifacts/1-weights.safetensors").write_text("corrupt")
    assert "does not match its checksum" in run_server_command(
        "--state", tmp_path / "new", "--restore", backup, status=1
    )
    assert (tmp_path / "new/discern.db").exists()
    assert not (tmp_path / "new/artifacts/1-weights.safetensors").exists()


@pytest.mark.parametrize("method", ["restore", "file copy"])
def test_a_waiting_run_never_prints_another_experiments_result(cluster, tmp_path, method):
    cli = cluster.cli
    cluster.server.terminate()
    cluster.server.wait()
    backup = shutil.copytree(cluster.state, tmp_path / "backup", ignore=shutil.ignore_patterns("socket"))
    cluster.start_server()
    (tmp_path / "spec.yaml").write_text(TINY_SPEC)
    run = cli.start("run", tmp_path / "spec.yaml")
    assert run.stderr.readline() == "Submitted experiment 1\n"
    run.send_signal(signal.SIGSTOP)
    cluster.stop()
    shutil.rmtree(cluster.state)
    if method == "restore":
        run_server_command("--state", cluster.state, "--restore", backup)
    else:
        shutil.copytree(backup, cluster.state)
    cluster.start_server()
    other = cli.submit(TINY_SPEC)
    cli("cancel", other)
    run.send_signal(signal.SIGCONT)

    output, errors = run.communicate(timeout=60)
    assert (other == "1") == (method == "file copy")
    assert (run.returncode, output) == (2, "")
    assert "no longer has experiment 1" in errors


def test_the_service_log_survives_a_start_and_is_rotated(tmp_path):
    (state := tmp_path / "state").mkdir()
    (state / "discern.db").write_text("x" * 1000)
    log = state / "service.log"
    log.write_text("earlier output\n")
    error = Cli("--state", state)("list", status=3).stderr
    assert "not a database" in error
    assert "earlier output" not in error
    assert log.read_text().startswith("earlier output\ndiscern-server: ")

    log.write_text("x" * 2**20)
    assert "not a database" in Cli("--state", state)("list", status=3).stderr
    assert (state / "service.log.1").stat().st_size == 2**20
    assert log.read_text().startswith("discern-server: ")


def test_format_1_is_backed_up_and_a_newer_format_is_rejected_unmodified(tmp_path):
    old = shutil.copytree(ROOT / "tests/vectors/format-1", tmp_path / "old")
    before = (old / "discern.db").read_bytes()
    run_server_command("--state", old, "--backup", new := tmp_path / "new")
    assert (old / "discern.db").read_bytes() == before
    assert (new / "artifacts/1-weights.safetensors").exists()

    database = sqlite3.connect(new / "discern.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    before = (new / "discern.db").read_bytes()
    assert "upgrade discern" in run_server_command("--state", new, status=2)
    assert (new / "discern.db").read_bytes() == before


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs permission to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill_disk(disk):
    with (disk / "filler").open("ab", buffering=0) as filler:
        # Repeat for a second, because the server frees space whenever it deletes an old checkpoint.
        for _ in range(20):
            with suppress(OSError):
                while filler.write(bytes(4096)):
                    pass
            time.sleep(0.05)


def test_a_backup_can_be_a_volume_of_its_own_and_restores_from_a_read_only_one(small_disk, cluster, tmp_path):
    cluster.cli.submit(TINY_SPEC)
    run_server_command("--state", cluster.state, "--backup", small_disk)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    run_server_command("--state", tmp_path / "new", "--restore", small_disk)
    assert (tmp_path / "new/discern.db").exists()


@pytest.mark.parametrize("restart", [False, True])
def test_delete_works_on_a_full_disk(small_disk, start_cluster, restart):
    cluster = start_cluster(directory=small_disk)
    cluster.cli("cancel", cluster.cli.submit(TINY_SPEC + "sweep: {repeats: 1000}"))
    wait_until((cluster.state / "reserve").exists)
    if restart:
        cluster.server.terminate()
        cluster.server.wait()
    fill_disk(small_disk)
    if restart:
        cluster.start_server()
    cluster.cli("delete", "1")
    assert cluster.cli.submit(TINY_SPEC) == "2"


def test_a_full_disk_is_a_clear_error_and_loses_nothing(small_disk, start_cluster):
    cluster = start_cluster("--checkpoint-seconds=0.2", directory=small_disk)
    cli = cluster.cli
    worker = cluster.start_worker(stderr=subprocess.PIPE, text=True)
    experiment = cli.submit(FIXED_BUDGET_SPEC)
    pause_trials_when(lambda: cli.run_json("metrics", experiment), worker.pid)
    fill_disk(small_disk)
    resume_trials(worker.pid)

    assert "disk is full" in cli("submit", spec=TINY_SPEC, status=1).stderr
    assert any("disk is full" in line for line in worker.stderr)
    # Longer than the 3-second lease, which must not expire while the server cannot write.
    time.sleep(5)
    assert cli.run_json("get", experiment)["state"] == "STATE_RUNNING"
    (small_disk / "filler").unlink()

    assert cli.run_json("watch", experiment)["trials"][0]["attempts"] == 1
    assert sum("validation_loss" in event["metric"]["values"] for event in cli.run_json("metrics", experiment)) == 10
    assert len(cli.run_json("list")) == 1


def test_a_stored_checkpoint_resumes(state, local):
    shutil.copytree(ROOT / "tests/vectors/format-4", state)
    result = local.run_json("watch", "1")["result"]
    assert "Resuming after step 13416" in local("logs", "1").stdout
    # The steps after the checkpoint are too few to reach this accuracy from random weights.
    assert result["test"]["accuracy"] > 0.99
