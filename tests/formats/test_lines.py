"""A release's lines of work: their sessions, each checkout's positions, and its shared seeds."""

import pytest

from tests.lines.conftest import states
from tests.support.repos import Repo

pytestmark = pytest.mark.samples("lines-*")


@pytest.fixture
def machines(unpacked):
    return Repo(unpacked.path / "laptop"), Repo(unpacked.path / "desktop")


def test_each_line_stands_where_it_stood(machines):
    laptop, desktop = machines
    assert states(laptop) == {"topic": "diverged", "parked": "synced"}
    assert states(desktop, "--all") == {"topic": "synced", "parked": "behind", "dropped": "closed"}


def test_a_merge_starts_from_the_seed_that_was_kept_and_parked_edits_come_back(machines):
    laptop, desktop = machines
    laptop.teleport("resume", "--merge")
    assert laptop.read("note").split() == ["laptop", *"2345678", "desktop"]
    assert "gone" not in laptop.files()
    laptop.teleport("send")
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
    laptop.teleport("resume", "parked")
    assert laptop.sh("git status --short --branch; cat parked") == "## parked\n?? parked\nparked\n"


def test_undoing_a_resume_takes_the_positions_back(machines):
    laptop, _ = machines
    laptop.sh("seq 9 >note; git teleport undo")
    assert laptop.read("parked") == "parked\n"
    assert states(laptop) == {"parked": "synced", "topic": "behind"}
