#!/bin/sh
# boot.sh NAME DIRECTORY LAYERS [NSPAWN_OPTION...]: run one host until it halts.
# The caller provides a mount namespace, so every mount vanishes with the host.
set -eu
name=$1 directory=$2 layers=$3
shift 3

# With metacopy, a hard link to a lower layer's file copies no data.
mount -t overlay overlay "$directory/root" \
    -o "lowerdir=$layers,upperdir=$directory/disk,workdir=$directory/work,metacopy=on,redirect_dir=on"
# Show a pure cgroup v2 tree, also on a machine that mixes versions.
mount -t cgroup2 cgroup2 /sys/fs/cgroup
export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 SYSTEMD_NSPAWN_LOCK=0 SYSTEMD_NSPAWN_API_VFS_WRITABLE=network

rebooted=133
status=$rebooted
while [ $status = $rebooted ]; do
    status=0
    systemd-nspawn --quiet --boot --directory="$directory/root" --machine="$name" --register=no --keep-unit \
        --console=pipe --resolv-conf=off --timezone=off --link-journal=no "$@" || status=$?
done
exit $status
