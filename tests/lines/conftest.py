import os

import pytest

from tests.support.repos import Repo, sealed_environment


@pytest.fixture
def machine(origin, tmp_path):
    """Makes a clone on a machine of its own. They share a store."""

    def clone(name):
        repo = Repo.clone(origin, tmp_path / name)
        repo.env = sealed_environment(tmp_path / f"{name}-home", os.environ["PATH"])
        repo.env["GIT_TELEPORT_STORE"] = str(tmp_path / "store")
        return repo

    return clone


@pytest.fixture
def pair(machine):
    """Two checkouts that have just shared unfinished work on the branch `topic`."""
    one, two = machine("one"), machine("two")
    one.sh(
        "git switch -qc topic; seq 30 >long; git add long; git commit -qm long;"
        "echo staged >>a; git add a; echo unstaged >>a; echo note >note; git teleport send"
    )
    two.teleport("resume")
    return one, two


def states(repo, *options):
    return {
        row["branch"]: row["state"] for row in repo.json("teleport", "status", *options)["lines"]
    }
