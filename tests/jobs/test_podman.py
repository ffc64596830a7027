"""The contract, with every job in a container on another host. See also test_containers.py."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.jobs.contract import RemoteContract
from tests.jobs.contract_long import Slots
from tests.jobs.test_via import elsewhere, reach
from tests.support.box import TOOLS_IMAGE

pytestmark = pytest.mark.box


class TestPodman(RemoteContract, Slots):
    quick_timeout = 30  # a container's start counts
    dangling = "no part of the snapshot"  # it is not told which of the host's files exist

    @pytest.fixture
    def place(self, podman, laptop, agent_path, tmp_path):
        """Jobs here wait for files in `tmp_path`, and run stand-ins with the tests' own Python."""
        self.podman, agents = podman, agent_path.partition(":")[0]
        python = {sys.prefix, sys.base_prefix, str(Path(__file__).parents[2]), *sys.path}
        programs = filter(None, [shutil.which("git-lfs"), "/usr/lib"])
        lent = sorted(each for each in (*python, *programs) if each and Path(each).exists())
        options = [f"--volume={each}:{each}:ro" for each in lent]
        options += [f"--volume={each}:{each}" for each in (tmp_path, agents)]
        options += [f"--env=PATH={agents}:/usr/bin:/bin", "--network=none"]
        reach(laptop, "far", elsewhere(home := tmp_path / "far", os.environ["PATH"]))
        laptop.git("config", "--global", "teleport-env.far.image", TOOLS_IMAGE)
        for file in (home / ".gitconfig", Path.home() / ".gitconfig"):  # a rerun may be local
            laptop.git("config", "--file", file, "teleport.containerOptions", shlex.join(options))
        return "far"

    def test_annexed_content_is_lent_on_this_machine_too(self, place, laptop):
        laptop.git("config", "--global", "teleport.env", "local")
        laptop.git("config", "--global", "teleport-env.local.image", TOOLS_IMAGE)
        self.test_annexed_content_is_there_and_out_of_harms_way("local", laptop)

    def pid_here(self, job, pid):
        return self.podman.pid_here(job["id"], pid)
