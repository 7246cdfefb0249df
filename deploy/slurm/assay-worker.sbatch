#!/usr/bin/env bash
# Lends an allocation's cards to a coordinator, with one worker on each node.
#
#   sbatch [SBATCH'S FLAGS] assay-worker.sbatch --server HOST:PORT [THE WORKER'S FLAGS]
#
# Fifteen minutes before the time limit the workers take no more jobs, and they leave when those in
# hand are done. ASSAY names the command, if it is not on PATH.
#
#SBATCH --job-name=assay-worker
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=7G
#SBATCH --time=4:00:00
#SBATCH --signal=URG@900
set -euo pipefail

# Slurm signals every process of a step, and a compiler that got SIGTERM would fail a sound kernel's
# build. So the warning is SIGURG, which does nothing to the others, and only the worker is told.
run_worker() {
  "$@" &
  local worker=$!
  trap 'echo "Draining before the time limit"; kill -TERM "$worker"' URG
  # The job is cancelled, preempted or out of time: what is in hand goes back to the queue.
  trap 'kill -INT "$worker"' TERM
  # A trap interrupts wait.
  while kill -0 "$worker" 2>/dev/null; do wait "$worker"; done
  wait "$worker"
}

if [[ ! -v SLURM_JOB_ID ]]; then
  echo "Submit this with sbatch." >&2
  exit 2
fi
# A worker whose cards do not work must not spend the allocation on the CPU.
[[ " $* " == *" --device"[\ =]* ]] || set -- --device cuda "$@"

# Only the first node has a copy of this script. Since 22.05 srun does not inherit --cpus-per-task.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 \
  bash -c "$(declare -f run_worker); run_worker \"\$@\"" assay-worker "${ASSAY:-assay}" worker "$@"
