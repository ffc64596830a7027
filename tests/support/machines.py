"""Two checkouts that share no home, and no store but the one that they are set up with."""

import os

import pytest

from git_teleport import SetupOptions, Teleport
from tests.support.repos import sealed_environment

BARE = {"man": False, "completion": False, "plaintext": True}


def api(repo, **options):
    return Teleport(repo.path, environ=os.environ | repo.env, **options)


def set_up(repo, store=None, **options):
    return api(repo, store=store).setup(SetupOptions(**BARE | options))


@pytest.fixture
def machines(laptop, desktop, tmp_path):
    for name, machine in (("laptop", laptop), ("desktop", desktop)):
        machine.env = {"HOME": sealed_environment(tmp_path / f"{name}-home", "")["HOME"]}
    return laptop, desktop


@pytest.fixture
def paired(machines):
    laptop, desktop = machines
    set_up(laptop, yes=True)
    set_up(desktop, line=api(laptop).pairing_line())
    return machines
