"""What a release left in a checkout's git directory still does its work."""

import pytest

from tests.support.repos import Repo


@pytest.fixture
def laptop(unpacked):
    return Repo(unpacked.path / "laptop")


def assert_is_the_draft(laptop, turn):
    assert laptop.git("log", "-1", "--format=%s%d") == f"{turn} draft (HEAD -> topic)"
    assert laptop.git("status", "--short").splitlines() == ["MM a", " m lib", "?? note"]
    assert laptop.git("show", ":a") == f"{turn} staged"
    contents = [laptop.read(name) for name in ("a", "b", "note", "lib/f")]
    assert contents == [f"{turn} unstaged\n", *[f"{turn}\n"] * 3]


@pytest.mark.slow
@pytest.mark.samples("marks-*")
def test_work_that_a_release_sent_comes_back_with_no_flag(laptop, unpacked):
    desktop = Repo(unpacked.path / "desktop")
    before = laptop.state()
    laptop.teleport("resume")
    assert laptop.state() == desktop.state() != before
    laptop.write("note", "and out again\n")
    laptop.teleport("send")
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()


@pytest.mark.samples("marks-*")
def test_work_made_since_a_release_sent_is_not_replaced(laptop):
    laptop.write("note", "only here\n")
    before = laptop.state()
    assert "note" in laptop.teleport("resume", check=False).stderr
    assert laptop.state() == before


@pytest.mark.samples("undo-*")
@pytest.mark.parametrize(("number", "turn"), [(1, "second"), (2, "first")])
@pytest.mark.slow
def test_a_resume_by_a_release_is_undone(laptop, number, turn):
    assert [record["action"] for record in laptop.json("teleport", "undo", "--list")] == [
        "resume"
    ] * 2
    resumed = laptop.state()
    laptop.teleport("undo", number)
    assert_is_the_draft(laptop, turn)
    laptop.teleport("undo")
    assert laptop.state() == resumed


@pytest.mark.samples("undo-*")
@pytest.mark.slow
def test_a_releases_undo_records_outlive_newer_ones_and_git_gc(laptop):
    laptop.teleport("undo")
    laptop.teleport("undo")
    laptop.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    laptop.teleport("undo", 4)
    assert_is_the_draft(laptop, "first")
    laptop.git("fsck", "--no-dangling")


@pytest.mark.samples("bulk-*")
def test_a_releases_many_files_give_way_to_its_edit_of_a_large_one(laptop):
    laptop.teleport("resume")
    assert {path.name for path in laptop.path.glob("note-*")} == {
        f"note-{n}" for n in range(2, 301)
    }
    assert (laptop.path / "large").read_bytes() == bytes(33 << 20) + b"edit\n"


@pytest.mark.samples("undo-1.*")
@pytest.mark.parametrize("command", ["git seed clean", "git teleport undo; git teleport undo"])
def test_a_releases_undo_refs_give_way_to_packs(laptop, command):
    assert laptop.git("for-each-ref", "refs/teleport")
    laptop.sh(f"{command}; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert laptop.git("for-each-ref", "refs/teleport") == ""
    laptop.teleport("undo", len(laptop.json("teleport", "undo", "--list")))
    assert_is_the_draft(laptop, "first")
