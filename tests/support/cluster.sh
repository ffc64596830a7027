#!/usr/bin/env bash
# Usage: cluster.sh DIRECTORY PAUSE_IMAGE ARCHIVE...
#
# Start a Kubernetes node, with the images in those archives. It lasts as long as box.sh's box, in
# which alone this may run. Pods have only a loopback network.
set -euo pipefail
[ "$(hostname)" = node ] && [ -n "$BOX" ]
mkdir "$1" && cd "$1"
pause=$2
shift 2
await() {
    for _ in $(seq 600); do "$@" &>/dev/null && return || sleep .3; done
    echo "timed out: $*" >&2
    return 1
}

openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
    -keyout key -out crt 2>/dev/null
printf '%s\n' admin,admin,1,system:masters user,user,2 >tokens
for user in admin user; do
    cat >$user.conf <<END
{apiVersion: v1, kind: Config, current-context: test,
 contexts: [{name: test, context: {cluster: test, user: $user}}], users: [{name: $user, user: {token: $user}}],
 clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$PWD/crt"}}]}
END
done
export KUBECONFIG=$PWD/admin.conf

etcd --data-dir /run/etcd &>etcd.log &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
    --advertise-address 192.0.2.1 --tls-cert-file crt --tls-private-key-file key \
    --token-auth-file tokens --authorization-mode RBAC --service-account-issuer test \
    --service-account-{key,signing-key}-file=key --service-cluster-ip-range 198.51.100.0/24 \
    --kubelet-preferred-address-types InternalIP &>api.log &

# This network plugin only claims an address.
mkdir cni
ln -s /usr/lib/cni/loopback cni
echo '{"cniVersion": "0.4.0", "name": "none", "type": "none"}' >cni/none.conf
cat >cni/none <<'END'
#!/bin/sh
[ $CNI_COMMAND != ADD ] || echo '{"cniVersion": "0.4.0", "interfaces": [{"name": "eth0"}],
"ips": [{"version": "4", "interface": 0, "address": "192.0.2.2/32"}]}'
END
chmod +x cni/none
cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause"
restrict_oom_score_adj = true
cni = {bin_dir = "$PWD/cni", conf_dir = "$PWD/cni"}
END
containerd -c containerd.toml &>containerd.log &
await ctr version
for archive; do ctr -n k8s.io images import "$archive"; done

await kubectl get --raw /readyz
alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
kube-controller-manager "${alone[@]}" --root-ca-file crt --flex-volume-plugin-dir /run/flex \
    --pvclaimbinder-sync-period 1s &>controllers.log &
kube-scheduler "${alone[@]}" &>scheduler.log &

# A kubelet insists on these settings of the whole machine's kernel, so it is shown stand-ins.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    echo "${setting#*=}" >"${stand_in:=$(mktemp)}"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
    unset stand_in
done
cat >kubelet.yaml <<END
---
{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration,
 authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: AlwaysAllow},
 protectKernelDefaults: true, oomScoreAdj: 0, makeIPTablesUtilChains: false,
 cgroupsPerQOS: false, enforceNodeAllocatable: [], resolvConf: "", volumePluginDir: /run/flex,
 evictionHard: {memory.available: 1Mi}, imageGCHighThresholdPercent: 100}
END
kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip 192.0.2.1 --root-dir "$PWD/kubelet" &>kubelet.log &
await kubectl get serviceaccount default
await kubectl wait --for condition=Ready node/node
