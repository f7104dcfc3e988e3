# What the health check, the Prolog and the Epilog share.
# shellcheck shell=bash

# Slurm gives these programs no PATH.
PATH=$(command -p printenv PATH):/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH=${PATH#:}

run_dir=${GPUVET_SLURM_DIR:-/run/gpuvet-slurm}
mkdir -p "$run_dir/unreleased"
# A comment, then the device file of each GPU in the order in which Slurm numbers them.
gpu_order=$run_dir/gpu-order

# shellcheck source=/dev/null
[[ ! -r /etc/gpuvet/slurm.env ]] || source /etc/gpuvet/slurm.env

# Prints the job's GPUs for --gpu, and fails if there is any doubt about which they are.
job_gpus() {
    local devices number gpus=''
    [[ $SLURM_JOB_GPUS =~ ^[0-9]+(,[0-9]+)*$ && -r $gpu_order ]] || return
    mapfile -t -s 1 devices <"$gpu_order"
    for number in ${SLURM_JOB_GPUS//,/ }; do
        [[ ${devices[number]:-} ]] || return
        gpus+=,${devices[number]}
    done
    echo "${gpus#,}"
}

# Sets `verdict` to the line of `gpuvet check`, and `state` to its first word. If gpuvet itself
# is missing or refuses its arguments, the state is empty, and nothing is drained for that.
check() {
    verdict=$(gpuvet check --for slurm "$@")
    state=${verdict%%[: ]*}
}

# Ends a Prolog or an Epilog. Slurm drains the node if it fails, but with a reason of its own, so
# a mark tells the health check that this drain is ours.
exit_with_verdict() {
    [[ $state == failed ]] || exit 0
    echo "gpuvet: $verdict" >&2
    date +%s >"$run_dir/failed-at"
    exit 1
}
