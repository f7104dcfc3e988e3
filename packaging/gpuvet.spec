# Packs the tree that tools/package has laid out. It builds nothing.

# The files are stripped already, and rpm's own tools cannot handle GPU code.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6.zstdio

# Neither provide nor require the bundled libraries. Only those who build against libgpuvet need
# pkg-config.
%global __provides_exclude_from .*
%global __requires_exclude ^(%{carried}|/usr/bin/pkg-config)

Name: gpuvet
Version: %{gpuvet_version}
Release: %{gpuvet_release}
Summary: Daemon that proves that each GPU computes correctly
License: MIT, and those in /usr/share/doc/gpuvet/libraries
Packager: %{maintainer}
Requires(post): systemd
Requires(preun): systemd

%description
Every few minutes gpuvet makes each compute unit of each idle AMD or NVIDIA
GPU run exact checks. It serves the verdict to Prometheus, Slurm, NHC and
Kubernetes.

%install
cp -a '%{tree}/.' '%{buildroot}'

%files
%dir /etc/gpuvet
%config(noreplace) /etc/gpuvet/gpuvet.conf
/usr/bin/*
/usr/include/gpuvet.h
/usr/lib/gpuvet
/usr/lib/libgpuvet.so*
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/libexec/gpuvet
/usr/share/bash-completion/completions/*
/usr/share/doc/gpuvet
/usr/share/gpuvet
/usr/share/pkgconfig/gpuvet.pc
%{?with_man:/usr/share/man/*/*}

# $1 is how many versions are installed once the step is over. An upgrade keeps the administrator's
# choice: what was disabled or stopped stays so.
%post
ldconfig || :
systemd-sysusers gpuvet.conf || :
[ "$1" -gt 1 ] || systemctl --quiet --no-reload enable gpuvet.service || :
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -gt 1 ] || systemctl start gpuvet.service || :
fi

%preun
if [ "$1" -eq 0 ]; then
    systemctl --quiet --no-reload disable gpuvet.service || :
    [ ! -d /run/systemd/system ] || systemctl stop gpuvet.socket gpuvet.service || :
fi

%postun
ldconfig || :
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -eq 0 ] || systemctl try-restart gpuvet.service || :
fi
