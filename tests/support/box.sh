#!/usr/bin/env bash
# Usage: BOX=DIRECTORY box.sh COMMAND...
#
# Run a command, as root, where container engines and a kubelet can do the machine no harm: in
# private network, mount, PID, IPC, host-name and cgroup namespaces, with only a loopback network.
# $BOX is the one directory of the machine's that can be written. When the command ends, so does
# everything that it started. It needs cgroup v1.
set -eu
: "${BOX:?}"
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids)

if [ $$ != 1 ]; then
    groups=()
    trap '[ ${#groups[@]} = 0 ] || find "${groups[@]}" -depth -type d -delete' EXIT
    for controller in "${controllers[@]}" systemd unified; do
        case $controller in systemd) key=name=systemd ;; unified) key= ;; *) key=$controller ;; esac
        own=/sys/fs/cgroup/$controller$(awk -F: -v key="$key" '$2 == key {print $3}' /proc/self/cgroup)
        mkdir "$own/box-$$"
        groups+=("$own/box-$$")
        if [ "$controller" = cpuset ]; then
            for file in cpuset.cpus cpuset.mems; do cat "$own/$file" >"$own/box-$$/$file"; done
        fi
    done
    (
        for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
        exec unshare --net --mount --pid --uts --ipc --cgroup --kill-child --mount-proc bash "$0" "$@"
    )
    exit
fi

hostname node
ip link set lo up
ip addr add 192.0.2.1/32 dev lo # a node needs an address that is not loopback's

umount -R /sys/fs/cgroup
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs none /sys/fs/cgroup
mkdir /sys/fs/cgroup/{systemd,unified}
for controller in "${controllers[@]}"; do
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "$controller" none "/sys/fs/cgroup/$controller"
done
mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd
mount -t cgroup2 none /sys/fs/cgroup/unified

for directory in /run /var/lib /var/log /var/tmp /dev/shm; do mount -t tmpfs none $directory; done
mount --bind "$BOX" "$BOX"
mount -o remount,bind,ro /
# A kubelet would change settings of the whole machine's kernel.
mount --bind -o ro /proc/sys /proc/sys
mount --bind /dev/null /dev/kmsg
mount --make-rshared /

mkdir -p "$BOX/tmp"
# Not with exec: this shell is the namespace's init, and reaps its orphans.
env -i PATH="$PATH" HOME="$BOX" BOX="$BOX" TMPDIR="$BOX/tmp" CI="${CI-}" "$@"
exit
