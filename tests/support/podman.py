"""Real podman, for tests marked `box`. It has the two images of box.py, and no registry."""

import contextlib
import os
import pwd
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.box import BOX, BUSYBOX_IMAGE, TOOLS_IMAGE, image_archive, once
from tests.support.programs import need

# The box cannot make bridges, so a container's usual network is the box's own loopback.
_CONTAINERS = """\
[containers]
netns = "host"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
default_sysctls = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
conmon_env_vars = ["PATH=/usr/sbin:/usr/bin", "TMPDIR=/var/tmp"]
"""
_REGISTRIES = (
    'unqualified-search-registries = []\n[[registry]]\nlocation = "localhost"\nblocked = true\n'
)


class Podman:
    """`program` is a `podman` that needs no variables."""

    def __init__(self, folder):
        self.folder, self.program = folder, folder / "bin/podman"

    def __call__(self, *arguments):
        command = [self.program, *map(str, arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def install(self):
        self.program.parent.mkdir(parents=True)
        (self.folder / "containers.conf").write_text(_CONTAINERS)
        (self.folder / "registries.conf").write_text(_REGISTRIES)
        folder = shlex.quote(str(self.folder))
        self.program.write_text(
            f"#!/bin/sh\nexport CONTAINERS_CONF={folder}/containers.conf "
            f"CONTAINERS_REGISTRIES_CONF={folder}/registries.conf\n"
            f'exec {need("podman")} --root {folder}/storage "$@"\n'
        )
        self.program.chmod(0o755)
        for image in (BUSYBOX_IMAGE, TOOLS_IMAGE):
            self("load", "--quiet", "--input", image_archive(image))

    def containers_of(self, job_id):
        return self("ps", "--all", "--quiet", f"--filter=name=git-teleport-{job_id}").split()

    def pid_here(self, job_id, pid):
        """Of a process in that job's container. Its parent, 1, stands for the runner."""
        if int(pid) == 1:
            return _holder_of(f"{job_id}*/**/runner.lock", f"{job_id}/runner.lock")
        [container] = self.containers_of(job_id)
        rows = self("top", container, "pid", "hpid").splitlines()[1:]
        return next(int(here) for there, here in map(str.split, rows) if int(there) == int(pid))


def _holder_of(*patterns):
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if any(Path(os.readlink(link)).match(each) for each in patterns):
                flags = (link.parent.with_name("fdinfo") / link.name).read_text()
                if "FLOCK" in flags and "WRITE" in flags:
                    return int(link.parts[2])
        except OSError:
            continue
    raise LookupError(patterns)


@pytest.fixture(scope="session")
def engine(sealed_session):
    need("podman", "runc")
    with once("podman") as is_needed:
        podman = Podman(BOX / "podman")
        if is_needed:
            podman.install()
    return podman


@pytest.fixture
def podman(engine, monkeypatch):
    """First on PATH."""
    monkeypatch.setenv("TMPDIR", "/var/tmp")  # /tmp cannot be written here
    monkeypatch.setenv("PATH", f"{engine.program.parent}{os.pathsep}{os.environ['PATH']}")
    return engine


@contextlib.contextmanager
def rootless(podman):
    """The home of an account that is not root's, and a command that runs its arguments as that."""
    account = pwd.getpwnam("nobody")
    home = Path(tempfile.mkdtemp(dir="/var/tmp"))
    (home / "run").mkdir()
    (home / "ranges").write_text(f"{account.pw_name}:100000:65536\n")
    for name in ("containers.conf", "registries.conf"):
        (home / ".config/containers").mkdir(parents=True, exist_ok=True)
        shutil.copy(podman.folder / name, home / ".config/containers")
    # Only root may mount a new /proc where part of the present one is read-only.
    (home / ".gitconfig").write_text("[teleport]\ncontainerOptions = --volume=/proc:/proc\n")
    subprocess.run(["chown", "-R", f"{account.pw_uid}:{account.pw_gid}", home], check=True)
    via = [
        *("setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"),
        *("env", "-i", "-C", str(home), f"HOME={home}", f"XDG_RUNTIME_DIR={home}/run"),
        *("PATH=/usr/bin:/usr/sbin", "TMPDIR=/var/tmp"),
    ]
    with contextlib.ExitStack() as stack, open(image_archive(BUSYBOX_IMAGE), "rb") as image:
        for file in ("/etc/subuid", "/etc/subgid"):  # in the box's own mount namespace
            subprocess.run(["mount", "--bind", home / "ranges", file], check=True)
            stack.callback(subprocess.run, ["umount", file])
        subprocess.run([*via, "podman", "load", "--quiet"], stdin=image, check=True)
        yield home, shlex.join(via)
