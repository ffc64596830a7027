import os
import subprocess

import pytest

from git_teleport import Teleport
from tests.support.programs import need
from tests.support.repos import Repo, sealed_environment


class Person(Repo):
    """A clone, and a home of its own that has never seen git-teleport."""

    def __init__(self, name, origin, root):
        super().__init__(Repo.clone(origin, root / name).path)
        self.home = root / f"{name}-home"
        self.env = sealed_environment(self.home, os.environ["PATH"])
        self.git("config", "--global", "user.name", name)

    def using(self, store=None, path=None, **options):
        return Teleport(path or self.path, environ=self.env, store=store, **options)

    def ssh_key(self, name="id_ed25519", *options, passphrase=""):
        """The public half."""
        path = self.home / ".ssh" / name
        path.parent.mkdir(exist_ok=True)
        kind = options or ("-t", "ed25519")
        command = [need("ssh-keygen"), "-q", *kind, "-a1", "-C", name, "-N", passphrase, "-f", path]
        subprocess.run(command, check=True)
        return path.with_name(f"{name}.pub")

    def set_up(self, store, *, encrypt=False):
        self.env["GIT_TELEPORT_KEY_FILE"] = str(self.home / "key")
        self.teleport("key", "create")
        self.git("config", "teleport.store", store)
        self.git("config", "teleport.encrypt", str(encrypt))


@pytest.fixture
def person(origin, tmp_path):
    return lambda name: Person(name, origin, tmp_path)


@pytest.fixture
def alice(person):
    """She has unfinished work on the branch `topic`."""
    alice = person("alice")
    alice.sh("git switch -qc topic; seq 30 >long; git add long; git commit -qm long")
    alice.make_wip()
    return alice


@pytest.fixture
def bob(person):
    return person("bob")
