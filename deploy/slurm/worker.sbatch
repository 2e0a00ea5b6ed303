#!/usr/bin/env bash
# Runs a discern worker as a Slurm job. sbatch options override the directives below, and the script's arguments are
# passed to discern-worker:
#
#   sbatch --array=1-8 --gpus=1 --cpus-per-task=4 --mem=8G worker.sbatch --access worker.access --slots 4
#
# No directive requests CPUs or memory: sbatch rejects --mem or --cpus-per-gpu on the command line if the script has
# --mem-per-cpu or --cpus-per-task, and the reverse.
#SBATCH --job-name=discern
#SBATCH --ntasks=1
#SBATCH --output=discern-%A-%a.log
# Requeue a preempted job, and append to its log.
#SBATCH --requeue
#SBATCH --open-mode=append
# SIGTERM 30 seconds before the time limit makes the worker release its trials, so they need not wait for lease expiry.
#SBATCH --signal=B:TERM@30
set -euo pipefail

# Slurm does not bind a job to its cores on every cluster.
export OMP_NUM_THREADS=$SLURM_CPUS_ON_NODE

# With --device=auto, a build without CUDA would leave the allocated GPUs idle, and a job with no GPUs would use those
# of other jobs on a cluster that does not constrain devices.
device=cpu
if [[ -n ${SLURM_JOB_GPUS:-} ]]; then
  device=cuda
fi
defaults=()
# discern-worker rejects a repeated option, so an option in the arguments replaces its default.
for default in "--device=$device" "--exit-when-idle=${DISCERN_IDLE_SECONDS:-120}"; do
  for argument; do
    [[ ${argument%%=*} == "${default%%=*}" ]] && continue 2
  done
  defaults+=("$default")
done

# With exec, the worker is the process that Slurm signals. Exiting when idle frees the allocation.
exec discern-worker "${defaults[@]}" "$@"
