import json
import os
from pathlib import Path

import pytest

from tests.jobs.contract import RemoteContract
from tests.support.box import TOOLS_IMAGE
from tests.support.cluster import Namespace, pid_in_box, program_folders

pytestmark = pytest.mark.box


@pytest.fixture(scope="session")
def cluster_settings(sealed_session, agent_path, tmp_path_factory):
    """The contract's jobs use this machine's programs, and meet the tests in their directories."""
    namespace, tests = Namespace(), tmp_path_factory.getbasetemp()
    volume, agents = tests / "volume", Path(agent_path.split(os.pathsep)[0])
    volume.mkdir()
    (agents / "calls.jsonl").touch()
    for path in (tests, volume, agents, agents / "calls.jsonl"):
        path.chmod(0o777)
    (tests / "gitconfig").write_text("[safe]\ndirectory = *\n[protocol]\nallow = always\n")
    variables = {"PATH": f"{agents}:/usr/bin:/bin", "GIT_CONFIG_SYSTEM": tests / "gitconfig"}
    template = tests / "template.json"
    template.write_text(json.dumps(namespace.template([tests], program_folders(), **variables)))
    settings = {"type": "kubernetes", "context": "test", "namespace": namespace.name}
    settings |= {"image": TOOLS_IMAGE, "volume": namespace.claim(volume), "directory": volume}
    return namespace, settings | {"template": template}


@pytest.fixture
def place(cluster_settings, laptop, tmp_path):
    namespace, settings = cluster_settings
    laptop.env |= {"KUBECONFIG": str(namespace.user_config), "TMPDIR": str(tmp_path)}
    for key, value in settings.items():
        laptop.git("config", "--global", f"teleport-env.cluster.{key}", value)
    laptop.git("config", "--global", "teleport.env", "cluster")
    tmp_path.chmod(0o777)  # Pods do not run as root
    usual = os.umask(0)
    yield "cluster"
    os.umask(usual)


class TestKubernetes(RemoteContract):
    def pid_here(self, job, pid):
        return pid_in_box(job["id"], pid)
