"""The batch script, on a real Slurm of one node. Debian's packages: slurmctld, slurmd, slurm-client and munge."""

import os
import re
import socket

import pytest
from harness import BIN, ENVIRONMENT, ROOT, TIME_BUDGET_SPEC, Cluster, find_free_port, wait_until
from tools import is_command_successful, run_command, skip_without_root_and, write_script

pytestmark = skip_without_root_and("slurmctld", "slurmd", "sbatch", "munged")

SCRIPT = ROOT / "deploy/slurm/worker.sbatch"


@pytest.fixture
def slurm_environment(tmp_path, start_daemon):
    """Starts a Slurm cluster with private ports, key and directories, and returns its clients' environment."""
    (key := tmp_path / "munge.key").write_bytes(os.urandom(128))
    key.chmod(0o600)
    files = {"socket": "munge.socket", "pid-file": "munge.pid", "seed-file": "munge.seed", "key-file": key.name}
    start_daemon("munged", "--foreground", "--force", *(f"--{flag}={tmp_path / name}" for flag, name in files.items()))
    wait_until((tmp_path / "munge.socket").exists)
    host = socket.gethostname().partition(".")[0]
    # Slurm accepts any character device as a GPU.
    (tmp_path / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
    (tmp_path / "slurm.conf").write_text(f"""
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={find_free_port()}
SlurmdPort={find_free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={tmp_path}/munge.socket,cred_expire=10
StateSaveLocation={tmp_path}/controller
SlurmdSpoolDir={tmp_path}/node
SlurmctldPidFile={tmp_path}/controller.pid
SlurmdPidFile={tmp_path}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
""")
    env = ENVIRONMENT | {"SLURM_CONF": str(tmp_path / "slurm.conf"), "PATH": f"{BIN}:{ENVIRONMENT['PATH']}"}
    start_daemon("slurmctld", "-D", env=env)
    start_daemon("slurmd", "-D", env=env)
    wait_until(
        lambda: (
            is_command_successful("sinfo", env=env) and "idle\n" in run_command("sinfo", "-ho", "%T", env=env).stdout
        )
    )
    yield env
    run_command("scancel", "--name=discern", env=env)


@pytest.fixture
def cluster(tmp_path):
    # This lease never expires during a test, so a trial is requeued only if its worker releases it.
    cluster = Cluster(tmp_path, lease_seconds=3600)
    yield cluster
    cluster.stop()


def test_a_job_array_drains_the_queue_although_a_job_is_requeued_during_a_trial(slurm_environment, cluster, tmp_path):
    cli = cluster.cli
    experiment = cli.submit(TIME_BUDGET_SPEC + "sweep: {repeats: 8}")
    script = (SCRIPT, "--access", cluster.state / "worker.access")
    env = slurm_environment | {"DISCERN_IDLE_SECONDS": "3"}
    job = run_command(
        "sbatch", "--parsable", "--array=1-2", "--cpus-per-task=1", *script, env=env, cwd=tmp_path
    ).stdout.strip()
    wait_until(lambda: len({event["trial"] for event in cli.run_json("metrics", experiment)}) == 2)
    run_command("scontrol", "requeue", f"{job}_1", env=slurm_environment)

    wait_until(lambda: cli.run_json("get", experiment)["state"] == "STATE_SUCCEEDED", 120)
    trials = cli.run_json("get", experiment)["trials"]
    assert sorted(trial["attempts"] for trial in trials) == [1] * 7 + [2]
    assert all(trial["result"]["verdict"] == "VERDICT_DISTINGUISHED" and trial["artifacts"] for trial in trials)
    assert "Released by its worker" in cli("logs", experiment).stdout

    wait_until(lambda: not run_command("squeue", "-h", env=slurm_environment).stdout, 200)
    jobs = run_command("scontrol", "-o", "show", "job", env=slurm_environment).stdout
    assert (jobs.count("JobState=COMPLETED"), jobs.count("Restarts=1")) == (2, 1)


def run_job(env, directory, options, *arguments):
    """Returns the exit code and the log of a job with the given sbatch options and worker arguments."""
    log = directory / "job.log"
    log.unlink(missing_ok=True)
    job = run_command(
        "sbatch", "--parsable", f"--output={log}", *options.split(), SCRIPT, *arguments, env=env
    ).stdout.strip()
    wait_until(lambda: not run_command("squeue", "-h", env=env).stdout)
    exit_code = re.search(r" ExitCode=(\d+)", run_command("scontrol", "show", "job", job, env=env).stdout)[1]
    return int(exit_code), log.read_text()


def test_the_threads_and_the_device_follow_the_allocation(slurm_environment, tmp_path):
    write_script(tmp_path / "discern-worker", 'echo "$OMP_NUM_THREADS $*"')
    # A job inherits these variables if it is submitted from within another allocation.
    env = slurm_environment | {
        "PATH": f"{tmp_path}:{slurm_environment['PATH']}",
        "SLURM_CPUS_PER_TASK": "7",
        "SLURM_JOB_GPUS": "3",
    }
    for options, arguments, expected in [
        ("--cpus-per-task=2 --mem=1G", "", "2 --device=cpu --exit-when-idle=120"),
        ("--gpus=1 --cpus-per-gpu=2 --mem-per-gpu=1G", "--slots 4", "2 --device=cuda --exit-when-idle=120 --slots 4"),
        ("--gres=gpu:1 --mem-per-cpu=1G", "--exit-when-idle=5", "1 --device=cuda --exit-when-idle=5"),
        ("--gpus=1", "--device cuda:0", "1 --exit-when-idle=120 --device cuda:0"),
    ]:
        assert run_job(env, tmp_path, options, *arguments.split()) == (0, f"{expected}\n")


def test_a_worker_built_without_cuda_fails_a_job_that_has_a_gpu(slurm_environment, cluster, tmp_path):
    exit_code, log = run_job(slurm_environment, tmp_path, "--gpus=1", "--access", cluster.state / "worker.access")
    assert exit_code == 2
    assert "this worker was built without CUDA" in log
