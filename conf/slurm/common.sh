# What the health check, the Prolog and the Epilog share.
# shellcheck shell=bash

hooks=${BASH_SOURCE[0]%/*}
# shellcheck source=conf/slurm/settings.sh
source "$hooks/settings.sh"
(umask 022 && mkdir -p "$run_dir"/{unreleased,trouble})
owner=slurm-${SLURM_JOB_ID:-}

# Slurm tells a Prolog and an Epilog where slurm.conf is, but not the health check.
[[ -z ${SLURM_CONF:-} || $last_conf -ef $SLURM_CONF ]] || ln -sfn "$SLURM_CONF" "$last_conf"

# Records the problem named $1 with the message $2, or clears it if there is no message. Slurm
# discards what a hook prints unless it fails, so the message also goes to the system log, once,
# and to a file that `gpuvet doctor` reads.
set_trouble() {
    local file=$run_dir/trouble/$1
    if [[ -z ${2:-} ]]; then
        rm -f "$file"
        return
    fi
    echo "gpuvet: $2" >&2
    [[ $(cat "$file" 2>/dev/null) == "$2" ]] || logger --priority daemon.warning --tag gpuvet -- "$2"
    (umask 022 && echo "$2" >"$file")
}

# Sets `devices` to the GPUs in the order in which Slurm numbers them.
find_order() {
    local order why errors=$run_dir/errors.$$
    # Errors go to a file, so that a warning, such as bash's about a locale, is not read as a GPU.
    order=$("$hooks/gpu-order" 2>"$errors") || why=$(tail -n 1 "$errors")
    rm -f "$errors"
    if [[ -z $order ]]; then
        set_trouble order "the order of Slurm's GPUs is unknown, so the Epilog probes none: $why"
        return 1
    fi
    mapfile -t devices <<<"$order"
    set_trouble order
}

# Sets `gpus` to the job's GPUs, for --gpu, and fails if there is any doubt about which they are.
find_job_gpus() {
    local devices number
    find_order || return
    gpus=''
    for number in ${SLURM_JOB_GPUS//,/ }; do
        if ! [[ $number =~ ^(0|[1-9][0-9]*)$ && ${devices[number]:-} ]]; then
            set_trouble job "Slurm's GPU $number is not in the order, so the Epilog did not probe it"
            return 1
        fi
        gpus+=${gpus:+,}${devices[number]}
    done
    set_trouble job
}

# Notes that the daemon does not know the name of one of the job's GPUs.
set_unknown_names() {
    set_trouble names "the daemon does not know all of $gpus, so the Epilog cannot probe them"
}

# Holds outlive the daemon, so one that cannot be released now is marked, to be released later.
release() {
    timeout 3 gpuvet release --owner "$owner" && return
    touch "$run_dir/unreleased/$owner"
    return 1
}

release_ended_jobs() {
    local mark
    for mark in "$run_dir"/unreleased/*; do
        [[ -e $mark ]] && timeout 3 gpuvet release --owner "${mark##*/}" && rm "$mark" || return 0
    done
}

# Sets `verdict` to the line of `gpuvet check --for $1`, `state` to its first word, and `refused` to
# whether it failed. A missing or broken gpuvet drains nothing, since the GPUs may be healthy.
check() {
    refused=false
    verdict=$(gpuvet check --for "$@") || refused=true
    state=${verdict%%[: ]*}
    if [[ -z $state || $verdict == "unknown: broken_install"* ]]; then
        refused=false
        set_trouble program "the hooks get no verdict from gpuvet: ${verdict:-it does not run}"
    else
        set_trouble program
    fi
}

# Ends a Prolog or an Epilog. Slurm drains the node if it fails, but with a reason of its own, so
# record the time, by which the health check recognises that drain as ours.
exit_with_verdict() {
    $refused || exit 0
    echo "gpuvet: $verdict" >&2
    date +%s >>"$run_dir/failed-at"
    exit 1
}
