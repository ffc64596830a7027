"""A real Kubernetes node, which all the tests in a box share."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.box import BOX, BUSYBOX_IMAGE, TOOLS_IMAGE, image_archive, once
from tests.support.hub import eventually
from tests.support.programs import need

MANIFESTS = Path(__file__).parents[2] / "docs/kubernetes"


def _started():
    need("kubectl", "kubelet", "kube-apiserver", "etcd", "containerd")
    folder = BOX / "cluster"
    with once("cluster") as is_needed:
        if is_needed:
            archives = map(image_archive, (BUSYBOX_IMAGE, TOOLS_IMAGE))
            command = [Path(__file__).with_name("cluster.sh"), folder, BUSYBOX_IMAGE, *archives]
            environment = {"PATH": os.environ["PATH"], "HOME": folder, "BOX": BOX, "TMPDIR": BOX}
            with open(BOX / "cluster.log", "w+") as log:
                done = subprocess.run(
                    command, env=environment, stdout=log, stderr=log, start_new_session=True
                )
            assert not done.returncode, (BOX / "cluster.log").read_text()
    return folder


class Namespace:
    """It enforces `restricted`. The user of `user_config` has the documented role, and no more."""

    def __init__(self):
        self._folder, self.name = _started(), f"test-{os.urandom(4).hex()}"
        self.user_config = self._folder / "user.conf"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create({"kind": "Namespace", "metadata": {"name": self.name, "labels": labels}})
        self.kubectl("create", "-f", MANIFESTS / "role.yaml")
        self.kubectl("create", "rolebinding", "user", "--role=git-teleport", "--user=user")
        eventually(lambda: self.names("serviceaccounts"))

    def kubectl(self, *arguments, document=None):
        """As the cluster's administrator."""
        done = subprocess.run(
            ["kubectl", f"--namespace={self.name}", *arguments],
            input=json.dumps(document),
            env={**os.environ, "HOME": self._folder, "KUBECONFIG": self._folder / "admin.conf"},
            capture_output=True,
            text=True,
        )
        assert not done.returncode and "Warning" not in done.stderr, done.stderr
        return done.stdout

    def create(self, *objects):
        items = [{"apiVersion": "v1"} | each for each in objects]
        listed = {"apiVersion": "v1", "kind": "List", "items": items}
        self.kubectl("create", "--validate=false", "-f-", document=listed)

    def allow_privileges(self):
        self.kubectl("label", f"namespace/{self.name}", "pod-security.kubernetes.io/enforce-")

    def names(self, kinds="jobs,pods,secrets", *options):
        return self.kubectl("get", kinds, "-oname", *options).split()

    def claim(self, path):
        """The name of a new claim on that directory. `restricted` forbids mounting it directly."""
        name = f"claim-{os.urandom(4).hex()}"
        size, usual = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = {"capacity": size, "hostPath": {"path": str(path)}}
        volume["claimRef"] = {"namespace": self.name, "name": name}
        claim = {"volumeName": name, "resources": {"requests": size}}
        self.create(
            {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": usual | volume},
            {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": usual | claim},
        )
        return name

    def template(self, writable, readable, **variables):
        """Of Pods that see those directories of the box's, at the same paths."""
        claims = {path: self.claim(path) for path in (*writable, *readable)}
        container = {
            "resources": {"requests": {"cpu": "100m"}},  # or on a busy node it would get none
            "env": [{"name": name, "value": str(value)} for name, value in variables.items()],
            "volumeMounts": [
                {"name": name, "mountPath": str(path), "readOnly": path not in writable}
                for path, name in claims.items()
            ],
        }
        volumes = [{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in claims.values()]
        return {"spec": {"containers": [container], "volumes": volumes}}


def program_folders():
    """Those that a Pod needs in order to run this machine's programs."""
    wanted = {"/usr", sys.prefix, sys.base_prefix, Path(__file__).parents[2], *sys.path}
    wanted = {Path(each).absolute() for each in wanted if os.path.isdir(each)}
    return [each for each in wanted if wanted.isdisjoint(each.parents)]


def renamed_tools(name):
    """Gives the node's image of tools a second name."""
    _started()
    subprocess.run(["ctr", "-n=k8s.io", "images", "tag", "--force", TOOLS_IMAGE, name], check=True)
    return name


def pid_in_box(job_id, pid):
    """Of the process that has that id in the job's container."""
    processes = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            ids = (folder / "status").read_text().partition("NSpid:")[2].partition("\n")[0].split()
            processes[os.readlink(folder / "ns/pid"), int(ids[-1])] = int(ids[0])
            if (folder / "cmdline").read_bytes().split(b"\0")[-4::2] == [b"job", job_id.encode()]:
                container = os.readlink(folder / "ns/pid")
        except OSError:
            continue
    return processes[container, int(pid)]
