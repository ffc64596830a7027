"""What a release's `sync` left: a stash's line, a carried file, and the record that undoes it."""

import pytest

from tests.support.repos import Repo

pytestmark = pytest.mark.samples("synced-*")


@pytest.fixture
def machines(unpacked, monkeypatch):
    monkeypatch.setenv("GIT_TELEPORT_KEY_FILE", str(unpacked.path / "key"))
    unpacked.git("config", "--global", "teleport.encrypt", "true")
    unpacked.git("config", "--global", "teleport.carry", "local.cfg")
    unpacked.sh("mkdir -p ~/.config/git; echo local.cfg >~/.config/git/ignore")
    return Repo(unpacked.path / "laptop"), Repo(unpacked.path / "desktop")


def holdings(machine):
    return machine.sh("git branch --list topic; git stash list --format=%gs; ls").split("\n")


def test_it_is_undone_and_taken_again(machines):
    laptop, desktop = machines
    desktop.teleport("undo")
    assert holdings(desktop) == ["a", "b", "lib", ""]
    desktop.teleport("sync")
    assert holdings(desktop) == holdings(laptop)
    assert "On main: later" in holdings(desktop)
    assert desktop.read("local.cfg") == "setting\n"


def test_what_it_carried_goes_on_from_there(machines):
    laptop, desktop = machines
    desktop.sh("git stash drop -q; echo changed >local.cfg; git teleport sync")
    laptop.teleport("sync")
    assert (laptop.git("stash", "list"), laptop.read("local.cfg")) == ("", "changed\n")
