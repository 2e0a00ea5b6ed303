"""Hyperparameter searches, with real workers."""

import os
import pty
import re
import select
import signal

from harness import DIFFERENTIAL_SPEC, ENVIRONMENT, TINY_SPEC, resume_trials, signal_children, wait_until

BASE_SPEC = DIFFERENTIAL_SPEC + "training: {samples: 3e4}\nevaluation: {test_samples: 5000}\n"


def make_search_spec(space, options="trials: 4", spec=BASE_SPEC):
    return spec + f"sweep: {{search: {{{options}, space: {{{space}}}}}}}\n"


LEARNING_RATE_SPACE = "training.learning_rate: {min: 1e-4, max: 1e-2, log: true}"


def list_outcomes(experiment):
    return [trial["point"]["outcome"].removeprefix("OUTCOME_") for trial in experiment["trials"]]


def test_only_the_winner_is_tested_and_its_recorded_spec_reproduces_it(cli, tmp_path):
    experiment = cli.run_json("run", spec=make_search_spec(LEARNING_RATE_SPACE))
    trials, result = experiment["trials"], experiment["result"]
    best = max(trials, key=lambda trial: trial["result"]["validation"]["accuracy"])
    assert (result["winner"], result["verdict"]) == (best["number"], "VERDICT_DISTINGUISHED")
    assert [trial for trial in trials if "test" in trial["result"]] == [best]

    cli("download", experiment["id"], "--out", tmp_path)
    rerun = cli.run_spec(tmp_path / "recorded-spec.yaml")
    assert (rerun["test"], rerun["validation"]) == (result["test"], result["validation"])
    assert cli.run_json("evaluate", experiment["id"], spec=BASE_SPEC)["result"]["test"] == result["test"]
    loser = f"{experiment['id']}/{best['number'] % 4 + 1}"
    assert "is not the tested winner" in cli("evaluate", loser, spec=BASE_SPEC, status=2).stderr


def test_a_point_that_does_not_learn_is_pruned(cli):
    # With seed 3, the first five points have usable rates, and their scores set the pruning threshold.
    space = "training.learning_rate: {choices: [0.003, 0.004, 0.005, 0.006, 0.007, 0.008, 0.009, 1e-9]}"
    experiment = cli.run_json("run", "--set=seed=3", spec=make_search_spec(space, "trials: 8"))
    [pruned] = [trial for trial in experiment["trials"] if trial["spec"]["training"]["learning_rate"] == 1e-9]
    assert pruned["number"] > 5
    assert pruned["point"]["outcome"] == "OUTCOME_PRUNED"
    assert pruned["result"]["speed"]["train_samples"] == "9000"


def test_points_that_cannot_be_built_or_diverge_are_infeasible(cli):
    space = "model.cnn.layers: {choices: [1, 9]}, training.learning_rate: {choices: [0.01, 1e30]}"
    experiment = cli.run_json("run", spec=make_search_spec(space, "trials: 10"))
    assert sorted(list_outcomes(experiment)) == ["INFEASIBLE"] * 3 + ["WINNER"]
    errors = " ".join(trial["error"] for trial in experiment["trials"])
    assert "model.cnn" in errors
    assert "try a lower training.learning_rate" in errors


def test_a_regression_is_ranked_by_its_error(cli):
    spec = "seed: 1\nregression: {logistic_map: {}, sequence_length: 1e4}\ntraining: {samples: 1e5}\n"
    spec += "evaluation: {test_samples: 1e4}\n"
    result = cli.run_spec(make_search_spec("training.learning_rate: {choices: [1e-7, 0.01]}", spec=spec))
    assert result["spec"]["training"]["learning_rate"] == 0.01
    assert result["fit"]["mse_low"] < result["test"]["mse"] < result["fit"]["mse_high"]


def test_a_winner_whose_test_overlaps_its_validation_is_corrected_for_selection(cli):
    spec = "seed: 1\nindistinguishability: {cipher: speck32/64, rounds: 1, mode: ctr, iv_visible: true, iv_bits: 10}\n"
    spec += "training: {samples: 500, reuse_samples: true, epochs: 60}\nevaluation: {test_samples: 2e4}\nmodel: mlp\n"
    result = cli.run_spec(make_search_spec("training.learning_rate: {min: 0.003, max: 0.01}", "trials: 3", spec))
    assert result["verdict"] == "VERDICT_DISTINGUISHED"
    # The winner was selected from 3 trials of 10 validations each.
    assert result["evidence"]["distinguished_p_value"] == 3 * 10 * result["overlap"]["unseen_p_value"] > 0
    assert cli.run_spec(make_search_spec(LEARNING_RATE_SPACE, "trials: 2"))["overlap"]["rivals"] == 0


def test_a_point_that_trains_nothing_cannot_win(cli):
    parent = cli.run_json("run", spec=TINY_SPEC)["id"]
    experiment = cli.run_json(
        "run", f"--set=start_from={parent}", spec=make_search_spec("training.epochs: {min: 0, max: 1}")
    )
    assert sorted(list_outcomes(experiment)) == ["INFEASIBLE", "WINNER"]


def test_two_workers_finish_a_search_across_a_killed_server(cluster):
    cluster.start_worker()
    cluster.start_worker()
    experiment = cluster.cli.submit(make_search_spec(LEARNING_RATE_SPACE, "trials: 12"))
    wait_until(lambda: "COMPLETE" in list_outcomes(cluster.cli.run_json("get", experiment)))
    cluster.server.send_signal(signal.SIGKILL)
    cluster.server.wait()
    cluster.start_server()
    finished = cluster.cli.run_json("watch", experiment)
    assert len({str(trial["parameters"]) for trial in finished["trials"]}) == 12
    assert list_outcomes(finished).count("WINNER") == 1
    start_lines = [
        event["log"] for event in cluster.cli.run_json("logs", experiment) if event["log"].startswith("Started by")
    ]
    assert len(set(start_lines)) == 2


def test_a_terminal_gets_one_live_table(cluster):
    cli = cluster.cli
    worker = cluster.start_worker()
    wait_until(lambda: cli.run_json("workers"))
    experiment = cli.submit(
        TINY_SPEC + "sweep: {grid: {differential.rounds: [1, 2, 3]}}", "--set=training={max_seconds: 0.7}"
    )
    # The trials wait for the first frame, so that they cannot finish before `watch` starts.
    signal_children([worker.pid], signal.SIGSTOP)
    master_fd, slave_fd = pty.openpty()
    watch = cli.start("watch", experiment, stderr=slave_fd, env=ENVIRONMENT | {"TERM": "xterm"})
    os.close(slave_fd)
    assert select.select([master_fd], [], [], 60)[0]
    resume_trials(worker.pid)
    output = b""
    with open(master_fd, "rb", buffering=0) as reader:
        try:
            while chunk := reader.read(4096):
                output += chunk
        except OSError:
            pass
    assert watch.wait() == 0
    *frames, final_frame = output.decode().split("\r\x1b[J")
    assert final_frame == ""
    assert re.search(r"\n1 +DISTINGUISHED .*rounds=1.*\n3 +RUNNING .*rounds=3", "".join(frames), re.DOTALL)
    # Each frame ends with an escape sequence that moves the cursor up by the frame's line count.
    for frame in frames:
        assert frame.endswith(f"\x1b[{frame.count(chr(10))}A") or "\n" not in frame
