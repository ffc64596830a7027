"""Two checkouts that pass work to and fro over ssh."""

import os
import shutil

import pytest

from git_teleport import Refusal, Teleport
from tests.support.repos import Repo

pytestmark = pytest.mark.service


def refusal(call, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        call(*arguments, **options)
    return caught.value


def states(repo, store):
    return {row.branch: row.state for row in Teleport(repo.path, store=store).status().lines}


def test_work_goes_to_and_fro_and_never_backwards(host, here, there, origin, home):
    me = Teleport(here.path)
    here.sh("git switch -qc topic; seq 30 >long; git add long; git commit -qm long")
    here.make_wip()
    shutil.rmtree(origin)
    before = here.private_state()
    assert me.send_to(there.peer, dry_run=True).changed and not there.path.exists()
    sent = me.send_to(there.peer)
    assert (sent.to, sent.changed, sent.undoable) == (there.peer, True, False)
    assert there.state() == here.state() and here.private_state() == before
    assert there.git("rev-parse", "origin/HEAD") == here.git("rev-parse", "origin/HEAD")
    assert (me.send_to("box").state, me.resume_from("box").state) == ("synced", "synced")

    here.sh("git commit -q --amend -m reworded; rm untracked; echo second >second")
    assert me.resume_from("box").state == "unsent"
    assert me.send_to("box").undoable and there.state() == here.state()

    there.sh("git commit -qam far; sed -i 1s/1/one/ long; echo draft >draft")
    before = there.private_state()
    assert me.send_to("box").state == me.send_to("box", stash=True).state == "unsent"
    assert not me.resume_from("box").merged
    assert here.state() == there.state() and there.private_state() == before

    # Each side builds on an edit that they shared, which is a conflict from any older base.
    here.sh("sed -i 1s/one/ONE/ long; rm draft")
    there.sh("sed -i 30s/30/thirty/ long")
    before = here.private_state(), there.private_state()
    assert "--merge" in refusal(me.send_to, "box").hint
    assert "--merge" in refusal(me.resume_from, "box").hint
    assert me.send_to("box", merge=True, dry_run=True).merged
    assert (here.private_state(), there.private_state()) == before
    assert me.send_to("box", merge=True).merged
    assert there.read("long").split()[::29] == ["ONE", "thirty"] and "draft" not in there.files()
    points = me.undo_points(on="box")
    assert points == Teleport(there.path).undo_points() and len(points) == 2
    assert "'git teleport undo --list --on box:" in refusal(me.undo, 3, on="box").hint
    assert me.drop_undo_point(2, on="box") == points[1] and me.undo_points(on="box") == points[:1]
    me.undo(on="box")
    assert there.state() == {k: v for k, v in before[1].items() if k != "private"}
    assert me.resume_from("box", merge=True).merged
    assert not me.send_to("box").merged and there.state() == here.state()
    assert here.read("long").split()[::29] == ["ONE", "thirty"]

    for each in (home, host.home):
        assert not (each / ".local/share/git-teleport").exists()
    assert here.git("for-each-ref", "refs/seed") == there.git("for-each-ref", "refs/seed") == ""


def test_no_store_is_thought_to_hold_what_went_by_ssh(here, there, desktop, tmp_path):
    store = tmp_path / "store"
    me, third = Teleport(here.path, store=store), Teleport(desktop.path, store=store)
    here.make_wip()
    first = me.send()
    assert me.send_to(there.peer).id == first.id
    assert states(here, store) == states(there, store) == {"main": "synced"}
    assert me.send().already_sent

    here.write("a", "second\n")
    me.send_to("box")
    assert states(here, store) == states(there, store) == {"main": "unsent"}
    assert [row.state for row in me.status(offline=True).lines] == ["unsent"]
    there.write("b", "third\n")
    assert not Teleport(there.path, store=store).send().already_sent
    assert states(here, store) == {"main": "behind"}
    assert not me.resume().merged and here.state() == there.state()

    # By ssh one way, and round by a third machine the other.
    here.write("a", "fourth\n")
    me.send_to("box")
    assert not me.send().already_sent
    third.resume()
    desktop.write("a", "fifth\n")
    assert third.send_to(there.peer).changed and there.state() == desktop.state()
    assert not me.resume_from("box").merged and here.state() == desktop.state()
    assert states(here, store) == {"main": "unsent"}

    here.sh("git reset -q --hard; git clean -fdq")
    me.send_to("box")
    assert there.state() == here.state() and states(here, store) == {"main": "unsent"}
    here.sh("git switch -qc side; git commit -q --allow-empty -m side")
    me.send_to("box")
    here.git("switch", "-q", "main")
    assert "not sent: the unpushed commits on side" in me.send().notes


def test_hops_and_syncs_in_turn_never_pass_old_work_for_new(here, there, tmp_path):
    me, far = (Teleport(each.path, store=tmp_path / "store") for each in (here, there))
    here.sh("git switch -qc topic; echo one >>b")
    me.send_to(there.peer)
    far.sync()  # under another id, which is then found to be the same work
    assert not me.sync().lines
    there.sh("echo two >>b")
    assert me.send_to("box", stash=True).state == "unsent"
    first = far.sync().lines[0].id
    assert me.send_to("box", stash=True).state == "unsent"
    assert not me.resume_from("box").merged and here.state() == there.state()

    # To go back on purpose is news, though.
    here.sh("echo regretted >>b")
    me.sync(), far.sync()
    me.resume(first, stash=True)
    assert me.send_to("box").changed and here.state() == there.state()

    # Work does not become new by being left for another branch.
    here.sh("git commit -qam both")
    me.sync(), far.sync()
    there.sh("echo three >>b; git commit -qam far")
    here.sh("git switch -qc side; git commit -q --allow-empty -m side")
    me.sync()
    here.git("switch", "-q", "topic")
    assert me.send_to("box", stash=True).state == "unsent"
    far.sync(), me.sync()
    assert here.state() == there.state()


@pytest.mark.parametrize("merging", ["send_to", "resume_from"])
def test_the_base_of_large_edits_outlives_git_gc(here, there, merging):
    me = Teleport(here.path)
    here.sh("seq 200000 >data; echo draft >draft")
    me.send_to(there.peer)
    here.sh("sed -i 1s/1/one/ data")
    assert me.send_to("box").uploaded_bytes < 20_000
    here.sh("sed -i 1s/one/ONE/ data; rm draft; git gc -q --prune=now")
    there.sh("echo last >>data; git gc -q --prune=now")
    assert getattr(me, merging)("box", merge=True).merged
    merged = there if merging == "send_to" else here
    assert merged.read("data").split()[::200000] == ["ONE", "last"]
    assert "draft" not in merged.files()


def test_edits_on_another_branch_give_way_only_to_work_that_includes_them(here, there, tmp_path):
    me, far = (Teleport(each.path, store=tmp_path / "store") for each in (here, there))
    here.make_wip()
    me.send_to(there.peer)
    here.sh("git switch -qc carried; echo more >>b")
    assert me.send_to("box").changed and there.state() == here.state()

    # The host has the only copy now, whichever way the next work comes.
    here.sh("git reset -q --hard; git clean -fdq; git switch -qc next; echo other >>b")
    before = there.private_state()
    assert refusal(me.send_to, "box").code == "dirty"
    assert refusal(far.resume, me.send().id).code == "dirty"
    assert there.private_state() == before
    me.send_to("box", stash=True)
    assert there.state() == here.state() and "+more" in there.git("stash", "show", "-p")


def test_each_way_past_a_refusal_works_as_the_hint_has_it(here, there, origin):
    Repo.clone(origin, there.path).sh(
        "echo mine >b; echo theirs >untracked; for hook in post-checkout reference-transaction post-index-change;"
        "do printf '#!/bin/sh\\ntouch ../hooked\\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done"
    )
    here.make_wip()
    before = there.private_state()
    refused = here.teleport("send", "--to", there.peer, check=False)
    assert (refused.returncode, refused.stderr.splitlines()) == (
        1,
        [
            f"error: on '{there.peer}', that checkout has changes of its own:",
            *("  b", "  untracked"),
            "hint: add --merge to combine both, or --stash to set the changes there aside, "
            "or --worktree to continue in a new work tree beside that one",
        ],
    )
    assert here.error("teleport", "send", "--to", there.peer, "--merge")["code"] == "conflict"
    assert there.private_state() == before
    for way, status in (("--merge --allow-conflicts", 1), ("--stash", 0)):
        done = here.teleport("send", "--to", there.peer, *way.split(), check=False)
        assert done.returncode == status
        assert "<<<<<<<" in there.read("untracked") if status else there.state() == here.state()
        here.sh(done.stdout.splitlines()[-1].removeprefix("Take it back with: "))
        assert there.files() == before["files"]
    assert "stash@{0}" in there.git("stash", "list")
    assert not (there.path.parent / "hooked").exists()
    beside = Teleport(here.path).send_to(there.peer, worktree=True).to
    assert Repo(beside.removeprefix("box:")).files() == here.files()
    assert there.files() == before["files"]


def test_a_work_tree_with_a_new_branch_goes_on_exchanging_with_the_old(here, there):
    me = Teleport(here.path)
    here.sh("git switch -qc my/topic; echo 1 >>a; git commit -qam one")
    me.send_to(there.peer)
    there.sh("echo in the way >>b")
    here.sh("echo 2 >>a")
    beside = Repo(me.send_to("box", worktree=True).to.removeprefix("box:"))
    branches = [each.git("branch", "--format=%(refname) %(HEAD)") for each in (here, beside)]
    untouched = there.files(), there.git("rev-parse", "HEAD")
    assert not me.resume_from("box").changed
    here.sh("git commit -q --amend -am amended; echo 3 >>a")
    assert me.send_to("box").changed and beside.files() == here.files()
    beside.sh("git commit -qam far; echo 4 >>a")
    assert me.send_to("box").state == "unsent"
    assert me.resume_from("box").changed and beside.files() == here.files()
    here.write("mine", "1"), beside.write("theirs", "2")
    assert me.send_to("box", merge=True).merged and not me.resume_from("box").merged
    assert beside.files() == here.files() and {"mine", "theirs"} < here.files().keys()
    assert beside.git("rev-parse", "HEAD") == here.git("rev-parse", "HEAD")
    assert [
        each.git("branch", "--format=%(refname) %(HEAD)") for each in (here, beside)
    ] == branches
    assert (there.files(), there.git("rev-parse", "HEAD")) == untouched


def test_a_clone_that_has_only_pulled_is_said_to_be_ahead(here, there, origin):
    Repo.clone(origin, there.path).sh("git commit -q --allow-empty -m new; git push -q")
    assert Teleport(here.path).send_to(there.peer).state == "unsent"


def test_secrets_stop_it_in_both_directions(here, there):
    me, token = Teleport(here.path), "ghp_" + "a1B2c3" * 6
    here.write("settings.py", f'TOKEN = "{token}"\n')
    assert refusal(me.send_to, there.peer).code == "secret_found"
    here.commit()
    assert refusal(me.send_to, there.peer).code == "secret_found" and not there.path.exists()
    me.send_to(there.peer, include="settings.py")
    there.write("d/more.py", f'TOKEN = "{token[:-1]}x"\n')
    there.write(".env", "A=1\n")
    there.write("note", "fine\n")
    error = here.error("teleport", "resume", "--from", "box")
    assert error["code"] == "secret_found" and "--exclude PATH" in error["hint"]
    assert [each["path"] for each in error["findings"]] == ["d/more.py"]
    taken = here.json("teleport", "resume", "--from", "box", "--exclude", "d/more.py")
    assert {each["path"] for each in taken["left_behind"]} == {".env", "d/more.py"}
    assert there.files().keys() - here.files().keys() == {".env", "d/more.py"}


def test_only_what_is_lacking_crosses(here, there, repo, tmp_path):
    me = Teleport(here.path)
    library = Repo.init(tmp_path / "library")
    library.write("big", os.urandom(300_000))
    library.commit()
    here.write("big", os.urandom(300_000))
    here.sh(f"git submodule -q add {library.path} lib; git add -A; git commit -qm big")
    here.write("data", os.urandom(600_000))
    here.write("lib/note", "one\n")
    shutil.rmtree(library.path)
    assert me.send_to(there.peer).uploaded_bytes > 1_200_000
    there.sh("echo far >far; git add far; git commit -qm far")
    here.sh("echo two >>lib/note; echo more >>data")
    assert me.send_to("box", merge=True).uploaded_bytes < 20_000
    me.resume_from("box")
    assert here.state() == there.state() and here.read("far") and "two" in there.read("lib/note")

    there.sh(
        "git stash -qu; git stash drop -q; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    here.sh("echo last >>data")
    assert me.send_to("box", force=True, stash=True).uploaded_bytes > 600_000
    assert here.state() == there.state()


def test_a_paused_rebase_reaches_a_shallow_clone(here, there, origin):
    Repo.clone(f"file://{origin}", there.path, "--depth=1")
    here.sh("git switch -qc topic HEAD~; echo other >>b; git commit -qam other; ! git rebase main")
    me = Teleport(here.path)
    me.send_to(there.peer)
    assert there.state() == here.state()
    there.sh("echo settled >b; git add b; git rebase --continue")
    me.resume_from("box")
    assert here.state() == there.state() and not here.state()["operation"]


def test_lfs_objects_go_though_the_remote_has_them(host, here, there, origin):
    if not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    Repo(host.home, there.env).git("lfs", "install", "--skip-repo")
    here.sh("git lfs install; git lfs track '*.bin'")
    for name in ("first.bin", "second.bin"):
        here.write(name, os.urandom(100_000))
        here.sh("git add -A; git commit -qm lfs; git update-ref refs/remotes/origin/main HEAD")
        assert 100_000 < Teleport(here.path).send_to(there.peer).uploaded_bytes < 150_000
        assert there.files() == here.files()
