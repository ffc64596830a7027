"""What was deleted stays deleted, and goes elsewhere only if it is untouched and can come back."""

from datetime import timedelta
from pathlib import Path

import pytest

from git_teleport.session import retention
from tests.sync.conftest import api, branch, shelf, sync, wipe
from tests.sync.test_branches import TOKEN


def stash(repo, message, second, file="b"):
    repo.sh(
        f"echo {message} >>{file}; git stash push -qu -m {message}",
        env={"GIT_COMMITTER_DATE": f"@{1_700_000_000 + second} +0000"},
    )


def messages(repo):
    return [line.split()[-1] for line in repo.git("stash", "list").splitlines()]


def test_a_deleted_branch_goes_where_it_is_untouched_and_undo_gives_it_back_to_all(two):
    laptop, desktop = two
    for name in ("idle", "touched", "open", "old"):
        branch(laptop, name)
    laptop.git("branch", "-qu", "origin/main", "idle")
    sync(laptop), sync(desktop)
    laptop.sh("git branch -qD idle touched open; git branch -m old old/new")
    branch(desktop, "touched")
    desktop.git("switch", "-q", "open")
    gone = dict.fromkeys(["idle", "touched", "open", "old"], "sent_deletion")
    assert sync(laptop) == gone | {"old/new": "sent"}
    before = shelf(desktop)

    assert sync(desktop) == {
        "idle": "deleted", "old": "deleted", "old/new": "took", "touched": "sent", "open": "",
    }  # fmt: skip
    assert sync(laptop) == {"touched": "took"}
    desktop.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    api(desktop).undo()
    assert shelf(desktop) == before
    assert sync(desktop)["idle"] == "sent"
    assert sync(laptop)["idle"] == "took"


@pytest.mark.parametrize("how", ["squashed", "removed"])
def test_a_closed_line_stays_closed_when_the_store_drops_its_ending(two, monkeypatch, how):
    laptop, desktop = two
    branch(laptop, "topic")
    sync(laptop), sync(desktop)
    if how == "squashed":
        laptop.sh("git merge -q --squash topic; git commit -qm squash; git push -q")
        api(laptop).gc()
    else:
        api(laptop).remove("topic")
    sync(desktop)
    monkeypatch.setattr(retention, "_ENDINGS_LAST", timedelta(seconds=-1))
    assert "Closed" in api(laptop).gc().titles
    for machine in (laptop, desktop, laptop):
        assert "topic" not in sync(machine) and machine.git("branch", "--list", "topic")
    branch(desktop, "topic")
    assert (sync(desktop)["topic"], sync(laptop)["topic"]) == ("sent", "took")


def test_a_deletion_that_the_store_has_lost_takes_no_last_copy(two):
    laptop, desktop = two
    branch(laptop, "topic"), stash(laptop, "one", 1)
    sync(laptop), sync(desktop)
    laptop.sh("git branch -qD topic; git stash drop -q")
    sync(laptop)
    before, store = shelf(desktop), api(desktop).status().store
    wipe(Path(store))
    sync(desktop)
    assert shelf(desktop) == before


def test_edits_that_the_deleter_never_saw_are_not_deleted(two):
    laptop, desktop = two
    laptop.sh("git switch -qc topic; echo edit >>a")
    sync(laptop), sync(desktop)
    desktop.git("branch", "-qD", "topic")
    assert sync(desktop) == sync(laptop) == {}
    laptop.sh("echo more >>a")
    sync(laptop)
    assert sync(desktop) == {"topic": "took"}


def test_a_deletion_outlasts_a_store_that_was_wiped(two, tmp_path):
    laptop, desktop = two
    branch(laptop, "topic")
    stash(laptop, "idea", 1)
    sync(laptop), sync(desktop)
    laptop.sh("git branch -qD topic; git stash drop -q")
    sync(laptop)
    wipe(tmp_path / "store")

    assert sync(desktop) == {"topic": "sent", "idea": "sent"}
    assert sync(laptop) == {"topic": "sent_deletion", "idea": "sent_deletion"}
    assert sync(desktop) == {"topic": "deleted", "idea": "deleted"}


def test_stash_lists_interleave_by_time_and_a_pop_is_a_move(two):
    laptop, desktop = two
    stash(laptop, "first", 1)
    stash(desktop, "second", 2, "untracked")
    stash(laptop, "third", 3)
    stash(desktop, "fourth", 4)
    assert api(laptop).status().stashes == {"unsent": 2}
    sync(laptop), sync(desktop), sync(laptop)
    assert messages(laptop) == ["fourth", "third", "second", "first"]
    assert shelf(laptop) == shelf(desktop)
    assert api(desktop).resume().id is None

    laptop.git("stash", "pop", "-q", "stash@{2}")
    assert sync(laptop) == {"main": "sent", "second": "sent_deletion"}
    assert sync(desktop) == {"main": "took", "second": "deleted"}
    assert desktop.read("untracked") == "second\n"
    stash(desktop, "fifth", 5, "a")
    desktop.sh("git gc -q --prune=now")
    api(desktop).undo()
    assert messages(desktop) == ["fifth", "fourth", "third", "second", "first"]
    assert "second" in desktop.git("show", "stash@{3}^3:untracked")


def test_no_part_of_a_stash_escapes_the_secret_check(two, tmp_path):
    laptop, _ = two
    laptop.sh(f"echo {TOKEN} >new; git stash push -qu -m untracked")
    laptop.sh(f"echo {TOKEN} >>a; git add a; git restore -s HEAD a; git stash push -qm staged")
    laptop.sh("echo PASSWORD=hunter2 >.env; git stash push -qu -m named")
    laptop.sh(f"echo x >>a; git stash push -qm {TOKEN}")
    laptop.sh(f"echo {TOKEN} >>a; git commit -qam base; echo x >>b; git stash push -qm under")
    laptop.git("reset", "-q", "--hard", "origin/main")

    result = laptop.teleport("sync", "--json", check=False)
    assert result.stdout.count('"secret_found"') == 5
    assert TOKEN not in result.stdout + result.stderr
    assert not api(laptop).sessions()
    laptop.git("config", "seed.allowHistory", laptop.git("rev-parse", "--short=12", "stash@{2}"))
    assert [each for each in sync(laptop).values() if each == "sent"] == ["sent"]


def test_commits_that_were_reset_away_go_where_they_are_untouched(two):
    laptop, desktop = two
    branch(laptop, "idle")
    laptop.sh("echo oops >>a; git commit -qam oops")
    sync(laptop), sync(desktop)
    before = shelf(desktop)
    laptop.sh("git reset -q --hard origin/main; git branch -qf idle main")
    sync(laptop)

    told = desktop.teleport("sync").stdout
    assert told.count("took  a clean state") == told.count("replaced the commit") == 2
    assert shelf(desktop) == shelf(laptop)
    assert sync(desktop) == sync(laptop) == {}
    api(desktop).undo()
    assert shelf(desktop) == before


def test_a_deleted_tag_does_not_come_back_with_the_next_tip(two):
    laptop, desktop = two
    branch(laptop, "topic")
    laptop.sh("git commit -q --allow-empty -m one; git tag here; git tag -am there there topic")
    sync(laptop), sync(desktop)
    api(desktop).undo()
    sync(desktop)
    desktop.git("tag", "-d", "here", "there")
    for repo in (desktop, laptop):
        branch(repo, "topic", file=repo.path.name)
        repo.write(repo.path.name + ".note", "edit\n")
        sync(repo)
    branch(laptop, "topic")
    laptop.git("tag", "later", "topic")
    sync(laptop)

    assert "stays as it is" not in desktop.teleport("sync").stdout
    assert desktop.git("tag", "--list", "*here", "later") == "later"


def test_a_branch_that_was_made_anew_merges_after_git_has_pruned_the_old_one(two):
    laptop, desktop = two
    branch(laptop, "topic")
    sync(laptop), sync(desktop)
    desktop.sh("git branch -qD topic; git reflog expire --expire=now --all; git gc -q --prune=now")
    branch(desktop, "topic", file="anew")
    branch(laptop, "topic", file="more")
    sync(laptop)
    assert sync(desktop) == {"topic": "merged sent"}
    assert desktop.git("ls-tree", "--name-only", "topic", "anew", "more") == "anew\nmore"
