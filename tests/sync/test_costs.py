"""Connections, writes, kills, and several repositories."""

import itertools
import json
import signal

import pytest

from git_teleport.seed.pack import history
from git_teleport.seed.positions import Positions
from tests.support.repos import Repo
from tests.sync.conftest import api, branch, shelf, sync


@pytest.fixture
def connections(two, tmp_path):
    """Makes the store a git remote. Calling it gives those that were made since the last call."""
    Repo(tmp_path).teleport("key", "create", "--file", tmp_path / "key")
    Repo.init(tmp_path / "store.git", "--bare")
    log = tmp_path / "connections"
    for repo in two:
        repo.env |= {"GIT_TELEPORT_STORE": "remote:far", "GIT_TELEPORT_KEY_FILE": f"{tmp_path}/key"}
        repo.git("config", "remote.far.url", tmp_path / "store.git")
        for name in ("upload", "receive"):
            repo.git("config", f"remote.far.{name}pack", f"echo {name} >>{log}; git {name}-pack")

    def since():
        made = log.read_text().split()
        log.write_text("")
        return made

    return since


def test_a_git_remote_is_reached_once_to_look_and_once_to_move_any_number(two, connections):
    laptop, desktop = two
    assert sync(laptop) == {}
    assert connections() == ["upload"]
    for name in "abcd":
        branch(laptop, name)
    sync(laptop), sync(desktop), connections()
    for name in "abcd":
        branch(laptop, name)
    laptop.sh("echo idea >>b; git stash -q; echo edit >>a")

    assert len(sync(laptop)) == 6
    assert connections() == ["upload", "receive"]
    assert len(sync(desktop)) == 6
    assert connections() == ["upload"]
    sync(desktop), connections()
    script = "find .git ../store.git -type f -exec cksum {} + | sort"
    before = desktop.sh(script)
    assert desktop.teleport("sync").stdout == "Everything is in sync\n"
    assert connections() == ["upload"]
    assert desktop.sh(script) == before


def test_a_push_that_fails_changes_no_branch_and_is_tried_once(two, connections, tmp_path):
    laptop, desktop = two
    branch(laptop, "topic")
    sync(laptop), sync(desktop)
    for repo in two:
        branch(repo, "topic", file=repo.path.name)
    sync(laptop)
    branch(desktop, "other")
    before = shelf(desktop)
    desktop.git("config", "remote.far.receivepack", f"echo x >>{tmp_path}/connections; false")
    connections()

    assert sync(desktop) == dict.fromkeys(["topic", "other"], "remote_failed")
    assert connections().count("x") == 1
    assert shelf(desktop) == before
    desktop.git("config", "--unset", "remote.far.receivepack")
    assert sync(desktop) == {"topic": "merged sent", "other": "sent"}


@pytest.mark.parametrize("is_stacked", [False, True])
def test_small_arrivals_end_in_one_sound_pack(two, is_stacked):
    laptop, desktop = two
    for start, name in itertools.pairwise(["main", *"wxyz"]):
        branch(laptop, name, start if is_stacked else "main")
    sync(laptop)
    before = set(desktop.path.glob(".git/objects/*/*"))

    assert sync(desktop) == dict.fromkeys("wxyz", "took")
    [pack] = (p for p in set(desktop.path.glob(".git/objects/*/*")) - before if p.suffix == ".pack")
    desktop.git("index-pack", "--verify", "--strict", pack)
    desktop.git("fsck", "--strict")
    assert desktop.git("rev-parse", *"wxyz") == laptop.git("rev-parse", *"wxyz")


@pytest.mark.parametrize("damage", ["a byte", "an object"])
def test_a_damaged_seed_among_others_fails_alone_and_leaves_nothing(two, monkeypatch, damage):
    laptop, desktop = two
    for name in "xyz":
        branch(laptop, name)
    tree, write = laptop.git("rev-parse", "y^{tree}").strip(), history.small_segment

    def damaged(objects, oids, forerunners):
        segment = write(objects, [oid for oid in oids if oid != tree], forerunners)
        if damage == "a byte" and tree in oids:
            return segment._replace(chunks=lambda: [b"\xff" * segment.size])
        return segment

    with monkeypatch.context() as patch:
        patch.setattr(history, "small_segment", damaged)
        sync(laptop)

    assert sync(desktop) == {"x": "took", "y": "bad_seed", "z": "took"}
    assert laptop.git("rev-parse", "y").strip() not in desktop.git(
        "cat-file", "--batch-all-objects", "--batch-check"
    )


def test_a_branch_that_moved_just_before_a_kill_is_not_taken_for_new_work(two, monkeypatch):
    laptop, desktop = two
    branch(laptop, "topic")
    laptop.sh("git switch -q topic; echo edit >>a")
    sync(laptop)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Positions, "put", lambda *_: signal.raise_signal(signal.SIGINT))
        sync(desktop)
    assert desktop.git("rev-parse", "topic") == laptop.git("rev-parse", "topic")
    assert sync(desktop) == {}
    api(desktop).resume("topic")
    assert desktop.state() == laptop.state()


def test_all_goes_on_past_a_repository_that_is_gone(two, tmp_path):
    from git_teleport import caller
    from git_teleport.repo.checkout import Checkout
    from git_teleport.session import watched

    laptop, _ = two
    assert laptop.error("teleport", "sync", "--all")["code"] == "not_found"
    gone = Repo.init(tmp_path / "gone")
    for repo in (gone, laptop):
        with caller.acting_in(repo.path, laptop.env):
            watched.add(Checkout.current())
    laptop.sh("rm -rf ../gone; echo edit >>a")

    result = laptop.teleport("sync", "--all", "--json", cwd="..", check=False)
    first, second = json.loads(result.stdout)["repositories"]
    assert (result.returncode, first["error"]["code"]) == (1, "not_found")
    assert [line["done"] for line in second["lines"]] == [["sent"]]
