# The paths that the hooks and gpu-order use. /etc/gpuvet/slurm.env may override any of them.
# shellcheck shell=bash disable=SC2034

# Slurm gives these programs no PATH. The last entry is the bin/ of this installation.
PATH=$(command -p printenv PATH):/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH=${PATH#:}:${BASH_SOURCE[0]%/*}/../../../bin

run_dir=${GPUVET_SLURM_DIR:-/run/gpuvet-slurm}
# If there is such a file, it overrides what gres.conf says.
gpu_order=$run_dir/gpu-order
last_conf=$run_dir/last-slurm.conf

# shellcheck source=/dev/null
[[ ! -r /etc/gpuvet/slurm.env ]] || source /etc/gpuvet/slurm.env
