"""The local service, which the CLI starts when it has no access file."""

import json
import os
import pty
import select
import signal

from harness import (
    ENDLESS_SPEC,
    ENVIRONMENT,
    FIXED_BUDGET_SPEC,
    TINY_SPEC,
    find_local_server_pid,
    is_running,
    list_child_pids,
    pause_trials_when,
    resume_trials,
    wait_until,
)


def write_spec_file(directory, text):
    path = directory / "spec.yaml"
    path.write_text(text)
    return path


def test_two_runs_share_a_service_that_exits_when_idle(local, state, tmp_path):
    spec = write_spec_file(tmp_path, TINY_SPEC)
    runs = [local.start("--json", "run", spec) for _ in range(2)]
    experiments = [json.loads(run.communicate(timeout=120)[0]) for run in runs]
    assert sorted(experiment["id"] for experiment in experiments) == ["1", "2"]
    assert [experiment["state"] for experiment in experiments] == ["STATE_SUCCEEDED"] * 2

    server_pid = find_local_server_pid(state)
    [worker_pid] = list_child_pids(server_pid)
    wait_until(lambda: not is_running(server_pid) and not is_running(worker_pid))
    assert len(local.run_json("list")) == 2


def test_ctrl_c_cancels_only_the_runs_own_experiment(local, tmp_path):
    run = local.start("--json", "run", write_spec_file(tmp_path, ENDLESS_SPEC), start_new_session=True)
    local.wait_for_training("1")
    other = local.submit(TINY_SPEC)

    os.killpg(run.pid, signal.SIGINT)

    assert json.loads(run.communicate(timeout=30)[0])["state"] == "STATE_CANCELLED"
    assert run.returncode == 1
    assert local.run_json("watch", other)["state"] == "STATE_SUCCEEDED"


def test_the_service_replaces_its_worker(local, state):
    experiment = local.submit(FIXED_BUDGET_SPEC)
    [worker_pid] = wait_until(lambda: list_child_pids(find_local_server_pid(state)))
    pause_trials_when(lambda: local.run_json("metrics", experiment), worker_pid)
    os.kill(worker_pid, signal.SIGTERM)
    resume_trials(worker_pid)
    assert local.run_json("watch", experiment)["trials"][0]["attempts"] == 2


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(local, state, tmp_path):
    run = local.start("run", write_spec_file(tmp_path, FIXED_BUDGET_SPEC))
    assert run.stderr.readline() == "Submitted experiment 1\n"
    [worker_pid] = wait_until(lambda: list_child_pids(find_local_server_pid(state)))
    pause_trials_when(
        lambda: any(event["metric"]["progress"] >= 0.5 for event in local.run_json("metrics", "1")), worker_pid
    )

    master_fd, slave_fd = pty.openpty()
    terminal_watch = local.start("watch", "1", stderr=slave_fd, env=ENVIRONMENT | {"TERM": "xterm"})
    assert select.select([master_fd], [], [], 60)[0]
    first_frame = os.read(master_fd, 1 << 16).decode()
    assert "\r\x1b[J[########" in first_frame
    assert "s left" in first_frame
    plain_watch = local.start("watch", "1")
    first_line = plain_watch.stderr.readline()
    assert "s left  loss" in first_line
    resume_trials(worker_pid)

    for process in (run, terminal_watch, plain_watch):
        output, errors = process.communicate(timeout=120)
        assert "Experiment 1: DISTINGUISHED" in output
        assert "\x1b" not in first_line + (errors or "")


def test_bad_input_exits_2_before_anything_starts(local, state, tmp_path):
    spec = write_spec_file(tmp_path, TINY_SPEC.replace("rounds", "rouns"))
    error = local("run", spec=spec, status=2).stderr
    assert f'{spec}, line 2: differential.rouns: unknown field "rouns"; did you mean "rounds"?' in error
    assert (
        "--set differential.rounds"
        in local("submit", "--set", "differential.rounds=99", spec=TINY_SPEC, status=2).stderr
    )
    assert "line 2: differential.cipher: is required" in local("run", spec="seed: 1\ndifferential:", status=2).stderr
    assert "No such file" in local("run", spec=tmp_path / "missing.yaml", status=2).stderr
    assert "longer than the limit" in local("run", spec=write_spec_file(tmp_path, "#" * 100_000), status=2).stderr
    assert "PATH=VALUE" in local("run", "--set", "differential.rounds=", spec=TINY_SPEC, status=2).stderr
    assert (
        "no effect"
        in local("run", "--set", "seed=3", spec=TINY_SPEC + "sweep: {grid: {seed: [1, 2]}}", status=2).stderr
    )
    local("run", status=2)
    local("frobnicate", status=2)
    assert not state.exists()


def test_a_damaged_database_is_named_and_kept(local, state):
    state.mkdir()
    (state / "discern.db").write_text("not a database" * 100)
    assert "discern.db: file is not a database" in local("list", status=3).stderr
    assert (state / "discern.db").read_text() == "not a database" * 100
