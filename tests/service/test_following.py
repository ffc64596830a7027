"""Fetching news ahead, and `--follow`."""

import os
import signal
import subprocess
import sys

import pytest

from git_teleport import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.restore.undo import undo_points
from git_teleport.session.watched import WatchTerms
from git_teleport.stores.directory import DirectoryStore
from tests.support.hub import eventually
from tests.support.service import Watching, teleport_in

pytestmark = pytest.mark.slow


def follow(repo):
    """What one round does."""
    events = []
    teleport_in(repo).watch(events.append, once=True, terms=WatchTerms(follow=True))
    return [each.event for each in events[1:]]


def send(repo, script):
    repo.sh(script)
    return teleport_in(repo).send().id


@pytest.mark.parametrize("kind", ["folder", "encrypted hub"])
def test_two_services_keep_each_other_current_and_then_are_quiet(machines, kind, request, tmp_path):
    laptop, desktop = machines
    if kind != "folder":
        shared = request.getfixturevalue("hub").user().env
        for repo in machines:
            repo.env |= shared | {"GIT_TELEPORT_KEY_FILE": str(tmp_path / "key")}
            repo.git("config", "teleport.encrypt", "true")
        laptop.teleport("key", "create")
    laptop.make_wip()
    with Watching(laptop, follow=True, settle=0.3) as one:
        one.wait_for("sent")
        with Watching(desktop, follow=True, settle=0.3) as two:
            two.wait_for("followed")
            assert desktop.state() == laptop.state()
            desktop.sh("git commit -qm staged; echo more >>b")
            one.wait_for("followed")
            assert desktop.state() == laptop.state()
            laptop.write("b", "last")
            two.wait_for("followed", 2)
    assert (len(one.heard("sent")), len(two.heard("sent"))) == (2, 1)
    assert not one.heard("problem") and not two.heard("problem")


def test_news_is_fetched_ahead_and_nothing_is_written(machines, tmp_path):
    laptop, desktop = machines
    ahead, store = desktop.path / ".git/seed/ahead", DirectoryStore(tmp_path / "store")
    desktop.git("config", "teleport.watch.cacheSize", "100k")
    before = desktop.state()
    with Watching(desktop):
        first = send(laptop, "git switch -qc topic; echo 1 >new")
        eventually((ahead / f"{first}.session").exists)
        second = send(laptop, "echo 2 >new")
        wanted = laptop.state()
        large = send(laptop, "git stash -qu; git switch -qc large; head -c 200k /dev/urandom >big")
        eventually(lambda: {p.stem for p in ahead.glob("*.session")} == {second, large})
    assert desktop.state() == before
    [copy] = [path for path in ahead.iterdir() if not path.suffix]
    assert copy.stat().st_mode & 0o077 == 0
    content = copy.read_bytes()
    copy.write_bytes(content[:-40])  # a damaged copy gives way to the store's
    assert teleport_in(desktop).resume("topic", dry_run=True).id == second and not copy.exists()
    copy.write_bytes(content)
    seed = store.session(second).session_context.seed_bundle_file_id
    for path in list((tmp_path / "store/files").rglob(f"*{seed[-20:]}*")):
        path.unlink() if path.is_file() else None
    with pytest.raises(Failure):
        list(store.read_file(seed))
    teleport_in(desktop).resume("topic")
    assert desktop.state() == wanted


def test_it_takes_only_the_current_line_when_behind_and_git_is_idle(machines):
    laptop, desktop = machines
    send(laptop, "git switch -qc other; echo other >a")
    assert "followed" not in follow(desktop)
    send(laptop, "git stash -q; git switch -q main; echo 1 >new")
    for start, end in [
        ("touch .git/index.lock", "rm .git/index.lock"),
        ("git bisect start", "git bisect reset"),
        ("git rev-parse HEAD~ >.git/MERGE_HEAD", "git merge --abort"),
    ]:
        desktop.sh(start)
        with Watching(desktop, follow=True, settle=0) as watching:
            eventually(lambda: list(desktop.path.glob(".git/seed/ahead/*.session")))
            if "lock" in start:
                assert not (desktop.path / "new").exists()
            else:
                assert "followed" not in [each.event for each in watching.events]
        assert not (desktop.path / "new").exists()
        desktop.sh(end)
    desktop.write("b", "mine")
    with pytest.raises(Failure, match="both here and elsewhere"):
        follow(desktop)
    assert desktop.read("b") == "mine" and not (desktop.path / "new").exists()


def test_it_waits_while_a_commit_message_is_written(machines):
    laptop, desktop = machines
    send(laptop, "echo 1 >>a; git add a")
    follow(desktop)
    send(laptop, "echo 2 >>a; git add a")
    editor = 'git teleport watch --once --follow; git diff --staged >../seen; echo done >"$1"; :'
    desktop.sh(f"GIT_EDITOR='{editor}' git commit")
    assert "+2" not in (desktop.path.parent / "seen").read_text()
    desktop.sh("git reset -q --soft HEAD~")
    assert follow(desktop) == ["followed"]


def test_a_branch_that_is_kept_on_one_machine_stays_there(machines):
    laptop, desktop = machines
    send(laptop, "git switch -qc scratch/a; echo 1 >new")
    desktop.sh("git config teleport.sync.exclude 'scratch/*'; git switch -qc scratch/a")
    assert follow(desktop) == []
    desktop.write("note", "ghp_" + "a1B2c3" * 6)
    assert follow(desktop) == []
    desktop.sh("rm note; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD; echo mine >note")
    assert follow(desktop) == []


def test_edits_that_are_stashed_for_a_while_do_not_fork_the_line(machines):
    laptop, desktop = machines
    send(laptop, "git switch -qc topic; echo 1 >>a")
    teleport_in(desktop).resume()
    laptop.git("stash", "-q")
    last = send(desktop, "echo 2 >>a")
    with pytest.raises(Failure, match="both here and elsewhere"):
        follow(laptop)
    assert teleport_in(laptop).sessions()[0].id == last
    laptop.git("stash", "pop", "-q")
    assert follow(laptop) == ["followed"] and laptop.state() == desktop.state()


def test_a_rival_tip_does_not_replace_what_undo_put_back(machines):
    laptop, desktop = machines
    send(laptop, "echo 1 >>a")
    follow(desktop)
    before = desktop.state()
    send(laptop, "echo 2 >>a")
    follow(desktop)
    send(desktop, "echo mine >b")
    send(laptop, "echo theirs >b")
    teleport_in(desktop).undo()
    assert follow(desktop) == [] and desktop.state() == before


def test_any_work_arrives_exactly_and_undo_holds(machines, origin):
    laptop, desktop = machines
    send(laptop, "echo by hand >a")
    teleport_in(desktop).resume()
    by_hand = desktop.state()
    for script in [
        "rm -r d b; echo file >d; mkdir -p b/c; ln -s ../../a b/c/link; chmod +x e/y; git add -N d",
        "rm -r d b; mkdir d; echo back >d/x; printf 'n\\n' >$'odd \\xff\\n'; git add -A",
        "echo '*.txt text eol=crlf' >.gitattributes; printf 'a\\r\\n' >c.txt; git add -A; git commit -qm 1",
        "git commit -q --amend -m amended",
        "echo '*.md text' >>.gitattributes; printf 'a\\nc\\r\\n' >c.md; echo 1 >a",
        f"git submodule add -q {origin} inner; echo edit >inner/a",
        "echo again >inner/a",
        "printf 'a\\r\\nc\\n' >c.md; echo last >a",
    ]:
        before = desktop.state()
        send(laptop, script)
        assert follow(desktop) == ["followed"], script
        assert desktop.state() == laptop.state(), script
    points = undo_points(Checkout.at(desktop.path))
    assert [each.action for each in points] == ["follow"] * 6 + ["resume"]
    teleport_in(desktop).undo()
    assert desktop.state() == before and follow(desktop) == []
    teleport_in(desktop).undo(7)
    assert desktop.state()["index"] == by_hand["index"] and desktop.read("a") == "by hand\n"


def test_a_sparse_checkout_stays_sparse(machines):
    laptop, desktop = machines
    desktop.git("sparse-checkout", "set", "d")
    send(laptop, "echo 1 | tee d/x e/y e/new; git add -A; git commit -qm all; echo 2 >d/x; rm e/y")
    assert follow(desktop) == ["followed"]
    assert desktop.files().keys() == {"a", "b", "d/x"}
    assert desktop.git("status", "--porcelain") == "M d/x\n D e/y"


def with_smudge(desktop, script):
    """The script runs after git has checked the old files, and before `z` is written."""
    desktop.write(".git/info/attributes", "z filter=slow")
    desktop.git("config", "filter.slow.smudge", f"{script}; cat")


@pytest.mark.parametrize(
    ("edit", "path"),
    [("echo mine >>b", "b"), ("echo mine >t; mv t b", "b"), ("echo mine >new", "new")],
)
def test_an_edit_made_while_it_writes_is_kept(machines, edit, path):
    laptop, desktop = machines
    send(laptop, "echo theirs | tee a b new z; rm d/x")
    with_smudge(desktop, edit)
    with pytest.raises(Failure, match="changed just now"):
        follow(desktop)
    assert desktop.read(path).endswith("mine\n")
    assert desktop.git("status", "--porcelain").split()[1:] == [path]
    assert not undo_points(Checkout.at(desktop.path))


KILLED_AT = """
import os, signal, sys
from git_teleport import Teleport
from git_teleport.seed import marks
from git_teleport.seed.restore import journal, ref_changes, swap
from git_teleport.session.watched import WatchTerms
owner, name, calls = eval(sys.argv[1]), sys.argv[2], iter(range(int(sys.argv[3])))
real = getattr(owner, name)
def dying(*arguments):
    if next(calls, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)
setattr(owner, name, dying)
Teleport().watch(once=True, terms=WatchTerms(follow=True))
"""


def kill_following(repo, *place):
    command = [sys.executable, "-c", KILLED_AT, *place]
    ended = subprocess.run(command, cwd=repo.path, env=os.environ | repo.env)
    assert ended.returncode == -signal.SIGKILL


def test_after_a_kill_it_finishes_and_sends_nothing_half_written(machines):
    laptop, desktop = machines
    for number, place in enumerate(
        [
            ("ref_changes.RefChanges", "check", "0"),
            ("journal.Journal", "begin", "0"),
            ("swap", "_claim", "1"),
            ("ref_changes.RefChanges", "write", "0"),
            ("journal.Journal", "finish", "0"),
            ("marks.Marks", "add_arrival", "0"),
        ]
    ):
        send(laptop, f"echo {number} | tee a b new{number}; git commit -qm {number} a")
        kill_following(desktop, *place)
        send(laptop, f"echo later >new{number}")
        assert follow(desktop) == ["followed"], place
        assert desktop.state() == laptop.state(), place
    before = desktop.files()
    send(laptop, "echo theirs | tee a b d/x")
    kill_following(desktop, "swap", "_claim", "2")
    desktop.write("a", "mine, after the kill")
    with pytest.raises(Failure, match="both here and elsewhere"):
        follow(desktop)
    assert desktop.files() == before | {"a": (False, b"mine, after the kill")}


def test_it_shares_a_repository_with_sync_and_brings_carried_files(machines, tmp_path):
    laptop, desktop = machines
    for repo in machines:
        repo.env["GIT_TELEPORT_KEY_FILE"] = str(tmp_path / "key")
        repo.sh("git config teleport.encrypt true; echo .env >.git/info/exclude")
    laptop.sh("git teleport key create; git config teleport.carry .env")
    with (
        Watching(laptop, settle=0.2) as one,
        Watching(desktop, follow=True, settle=0.2) as two,
    ):
        one.wait_for("sent"), two.wait_for("sent")
        for content in ("A=1", "A=2"):
            laptop.write(".env", content)
            eventually(lambda: desktop.files().get(".env") == (False, content.encode()))  # noqa: B023
        laptop.sh("echo stashed >b; git stash -q; echo edit >a")
        teleport_in(laptop).sync()
        eventually(lambda: desktop.files() == laptop.files())
        eventually(lambda: list(desktop.path.glob(".git/seed/ahead/*.session")))
        assert desktop.git("stash", "list") == ""
        teleport_in(desktop).sync()
        assert desktop.git("show", "stash:b") == "stashed"
    assert not one.heard("problem") and not two.heard("problem")
