# What the scripts in tools/ share. Sourcing it moves to the root of the source tree.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() {
    printf '%s: %s\n' "$0" "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script if the first argument asks for help.
offer_help() {
    if [[ ${1:-} == -h || ${1:-} == --help ]]; then
        sed -n '2,/^[^#]/s/^# \?//p' "tools/${0##*/}"
        exit 0
    fi
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || fail "sudo is missing; run this as root: $*"
        sudo "$@"
    fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=600 "$@"
}

is_installed() {
    # Any flavour of libcurl will do, and they cannot be installed together.
    [[ $1 == libcurl4-* ]] && pkg-config --exists libcurl 2>/dev/null && return
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Prints "package [service]" for each package of the named groups that is not installed.
missing_packages() {
    local group package service
    while read -r group package service; do
        if [[ -n $group && " $* " == *" $group "* ]] && ! is_installed "$package"; then
            echo "$package $service"
        fi
    done <tools/packages.txt | sort -u
}

# Installs what is missing of the named groups of tools/packages.txt.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get, so install your system's equivalents of tools/packages.txt"
        return
    fi
    local packages=() services=() package service status=0
    while read -r package service; do
        packages+=("$package")
        [[ -z $service || ! -d /run/systemd/system ]] || services+=("$service")
    done < <(missing_packages "$@")
    ((${#packages[@]})) || return 0

    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        say "there is no sudo, so run this as root:" \
            "apt-get update && apt-get install --no-install-recommends ${packages[*]}"
        return 1
    fi
    say "installing ${packages[*]}"
    apt_get update || say "some package lists could not be updated; trying with the others"
    ((${#services[@]} == 0)) || as_root systemctl --quiet mask --runtime "${services[@]}"
    # Recommended packages include GPU drivers.
    apt_get install --yes --no-install-recommends --no-remove "${packages[@]}" || status=$?
    if ((${#services[@]})); then
        as_root systemctl --quiet unmask --runtime "${services[@]}"
        ((status)) || as_root systemctl --quiet disable "${services[@]}"
    fi
    return "$status"
}

# AMD's own packages share names with Debian's, so even a part of ROCm is left as it is.
has_own_rocm() {
    [[ -n ${ROCM_PATH:-} ]] || compgen -G '/opt/rocm*' >/dev/null ||
        { command -v hipcc >/dev/null && ! is_installed hipcc; }
}

install_hip() {
    has_own_rocm || install_packages hip ||
        say "going on without HIP; the AMD worker needs that, or ROCm"
}

# Prints where CUDA's compiler is, if anywhere.
find_nvcc() {
    PATH=${CUDA_PATH:-/usr}/bin:${CUDA_HOME:-/usr}/bin:$PATH:/usr/local/cuda/bin command -v nvcc
}

# Some CUDA installations lack nvml.h. Its packages can depend on a driver, so one is only unpacked.
unpack_nvml_header() {
    local nvcc package=libnvidia-ml-dev work header
    [[ ! -e build/nvml/include/nvml.h && ! -e /usr/include/nvml.h ]] || return 0
    if nvcc=$(find_nvcc); then
        [[ ! -e ${nvcc%/*}/../include/nvml.h ]] || return 0
        package=$("$nvcc" --version | sed -nE 's/.*release (\w+)\.(\w+).*/cuda-nvml-dev-\1-\2/p')
    fi
    work=$(mktemp -d)
    if (cd "$work" && { apt-get download "$package" || apt-get download libnvidia-ml-dev; }); then
        dpkg-deb --extract "$work"/*.deb "$work/files"
    elif command -v micromamba; then
        micromamba create --yes --prefix "$work/files" --channel conda-forge --no-deps \
            cuda-nvml-dev || true
    fi >/dev/null 2>&1
    header=$(find "$work" -name nvml.h -print -quit)
    [[ -z $header ]] || install -D -m 644 "$header" build/nvml/include/nvml.h
    rm -r "$work"
}

# Configures and builds a preset of CMakePresets.json. Further arguments go to CMake.
build_preset() {
    cmake --preset "$@"
    cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}
