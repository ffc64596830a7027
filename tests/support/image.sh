#!/usr/bin/env bash
# Usage: image.sh busybox|tools TAG ARCHIVE
#
# Make a container image from this machine's own files, so that no registry is needed. `busybox`
# has nothing else. `tools` also has Debian's sh, git and Python.
set -euo pipefail
kind=$1 tag=$2 archive=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

mkdir -p "$root"/{bin,etc,tmp}
chmod 1777 "$root/tmp"
cp /bin/busybox "$root/bin"
chroot "$root" /bin/busybox --install -s /bin
if [ "$kind" = tools ]; then
    python=$(basename "$(readlink -f /usr/bin/python3)")
    tar -cC / --exclude 'config-3*' usr/bin/{git,python3,"$python"} usr/lib/{git-core,"$python"} |
        tar -xC "$root"
    ldd /usr/bin/{git,"$python"} /usr/lib/"$python"/lib-dynload/*.so | grep -o '/[^ ]* (' |
        tr -d '(' | sort -u | xargs cp -L --parents -t "$root"
    cp --remove-destination /bin/dash "$root/bin/sh"
    cp /usr/bin/env "$root/usr/bin" # or BusyBox would start its own sh, which edits lines
fi

cd "$work"
tar -C root -cf layer.tar .
cat >config.json <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/bin:/bin"], "Cmd": ["sleep", "inf"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -c-64)"]}}
END
cat >manifest.json <<END
[{"Config": "config.json", "RepoTags": ["$tag"], "Layers": ["layer.tar"]}]
END
tar -cf "$archive" config.json layer.tar manifest.json
