"""How long `true` takes as a job in a cluster, beside kubectl alone.

BOX=$(mktemp -d) tests/support/box.sh .venv/bin/python -m tests.benchmarks.kubernetes [ROUNDS]
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.box import BOX, TOOLS_IMAGE
from tests.support.cluster import Namespace
from tests.support.repos import HISTORY, Repo, sealed_environment

SECURITY = (
    '{"spec": {"template": {"spec": {"securityContext": {"runAsNonRoot": true, "runAsUser": 1000,'
    ' "seccompProfile": {"type": "RuntimeDefault"}}, "containers": [{"name": "bare",'
    ' "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}}}'
)


def main(rounds=5):
    scratch = Path(tempfile.mkdtemp(dir=BOX))
    os.environ |= sealed_environment(scratch / "home", f"{sys.prefix}/bin:{os.environ['PATH']}")
    namespace, repo = Namespace(), Repo.init(scratch / "work")
    os.environ["KUBECONFIG"] = str(namespace.user_config)
    repo.sh(HISTORY)
    (volume := scratch / "volume").mkdir()
    volume.chmod(0o777)
    usual = ("--kubernetes", f"--image={TOOLS_IMAGE}", f"--namespace={namespace.name}")
    repo.teleport("env", "add", "cold", *usual)
    repo.teleport("env", "add", "warm", *usual, f"--volume={namespace.claim(volume)}")
    bare = repo.sh(f"""
        kubectl create job bare --image={TOOLS_IMAGE} --dry-run=client -ojson -- true |
            kubectl patch --local -f- -p '{SECURITY}' -ojson
    """)
    (scratch / "bare.json").write_text(bare)

    def with_kubectl():
        namespace.kubectl("create", "-f", scratch / "bare.json")
        namespace.kubectl("wait", "--for=condition=Complete", "--timeout=5m", "job/bare")
        namespace.kubectl("delete", "--wait=false", "job/bare")

    ways = {
        "kubectl create, wait and delete": with_kubectl,
        "run, with no volume": lambda: repo.teleport("run", "--env=cold", "true"),
        "run, with a volume": lambda: repo.teleport("run", "--env=warm", "true"),
    }
    times = {name: [] for name in ways}
    for _ in range(rounds):
        for name, way in ways.items():
            began = time.monotonic()
            way()
            times[name].append(time.monotonic() - began)
    for name, taken in times.items():
        print(f"{name:32} {statistics.median(taken):5.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
