"""Every branch goes both ways, whether or not a work tree is on it."""

import pytest

from tests.lines.conftest import states
from tests.support.repos import Repo
from tests.sync.conftest import api, branch, shelf, sync, wipe

TOKEN = "ghp_" + "x7Qm2LpV9sKd4TfB8nRw1YhC6zJe3UaG5oMi"


def test_one_sync_each_moves_everything_and_one_undo_takes_it_back(two):
    laptop, desktop = two
    branch(laptop, "docs")
    laptop.sh("git tag -a v1 -m one docs; git branch -qu origin/main docs")
    laptop.sh("echo old >>b; git stash push -qm 'an idea'; git worktree add -q ../side -b side")
    laptop.make_wip()
    laptop.sh("echo aside >../side/note")
    before, untouched = (desktop.state(), shelf(desktop)), laptop.private_state()

    assert sync(laptop) == dict.fromkeys(["main", "docs", "side", "an idea"], "sent")
    assert laptop.private_state() == untouched
    assert sync(desktop, dry_run=True) == dict.fromkeys(["main", "docs", "side", "an idea"], "took")
    assert (desktop.state(), shelf(desktop)) == before
    told = desktop.teleport("sync").stdout
    assert "its edits are parked; 'git teleport resume side' brings them here" in told
    assert (desktop.state(), shelf(desktop)) == (laptop.state(), shelf(laptop))
    assert sync(laptop) == sync(desktop) == {}

    assert "main, " in desktop.teleport("undo").stdout
    assert (desktop.state(), shelf(desktop)) == before
    assert [each["action"] for each in desktop.json("teleport", "undo", "--list")] == [
        "undo",
        "sync",
    ]
    api(desktop).undo()
    assert (desktop.state(), shelf(desktop)) == (laptop.state(), shelf(laptop))
    assert sync(desktop) == {}
    desktop.git("worktree", "add", "-q", "../there", "side")
    assert sync(desktop) == {"side": "took"}
    assert desktop.read("../there/note") == "aside\n"


@pytest.mark.slow
def test_it_merges_what_it_can_and_finishes_around_what_it_cannot(two):
    laptop, desktop = two
    for name in ("clean", "clash"):
        branch(laptop, name)
    sync(laptop), sync(desktop)
    for repo in two:
        branch(repo, "clean", file=repo.path.name)
        branch(repo, "clash")
        repo.write(repo.path.name + ".note", "edit\n")
    laptop.sh("git switch -qc leaky; git switch -q main")
    laptop.sh(f"git switch -q leaky; echo {TOKEN} >t; git add t; git commit -qm t; git switch -q -")
    assert sync(laptop) == {
        "main": "sent",
        "clean": "sent",
        "clash": "sent",
        "leaky": "secret_found",
    }
    clash = desktop.git("rev-parse", "clash")

    result = desktop.teleport("sync", check=False)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "error: 'clash': the two sides' changes conflict, so nothing was changed:",
        "  clash.txt",
        "hint: go on with: git teleport resume --merge --allow-conflicts clash",
    ]
    assert desktop.git("rev-parse", "clash") == clash
    assert sync(desktop) == {"clash": "conflict"}
    laptop.git("branch", "-qD", "leaky")
    assert sync(laptop) == {"main": "took", "clean": "took", "clash": "conflict"}
    assert desktop.git("ls-tree", "--name-only", "clean", "laptop", "desktop") == "desktop\nlaptop"

    desktop.teleport("resume", "--merge", "--allow-conflicts", "clash", check=False)
    desktop.sh("echo both >clash.txt; git commit -qam settled")
    assert sync(desktop) == {"clash": "sent"}
    assert sync(laptop) == {"clash": "took"}
    assert shelf(laptop) == shelf(desktop)


def test_commits_made_while_edits_are_parked_go_under_them(two):
    laptop, desktop = two
    branch(laptop, "topic")
    laptop.git("switch", "-q", "topic")
    laptop.make_wip()
    sync(laptop), sync(desktop)
    desktop.sh("git switch -q topic; git commit -q --amend -m reworded; git switch -q main")
    laptop.write("later", "more\n")
    sync(laptop)
    files = laptop.files()

    assert sync(desktop) == {"topic": "merged sent"}
    assert sync(laptop) == {"topic": "took"}
    assert laptop.git("log", "--format=%s", "origin/main..") == "reworded"
    assert laptop.files() == files
    assert "MM a" in laptop.git("status", "--short")
    desktop.git("switch", "-q", "topic")
    assert sync(desktop) == {"topic": "took"}
    assert desktop.state() == laptop.state()


def test_work_that_was_committed_or_pushed_after_the_last_sync_still_follows(two):
    laptop, desktop = two
    laptop.sh("git switch -qc topic; echo edit >>a")
    sync(laptop)
    api(desktop).resume()
    laptop.sh("git commit -qam done; git push -q origin topic; git switch -q main")
    assert states(laptop)["topic"] == "unsent"
    assert (sync(laptop), sync(desktop)) == ({"topic": "sent"}, {"topic": "took"})
    assert desktop.git("status", "--short") == ""
    laptop.sh("git switch -q topic; git commit -q --amend -m better; git push -qf origin topic")
    assert (sync(laptop), sync(desktop)) == ({"topic": "sent"}, {"topic": "took"})
    assert desktop.state() == laptop.state()


def test_a_rebased_stack_moves_together_or_waits_together(two, origin):
    laptop, desktop = two
    branch(laptop, "low")
    branch(laptop, "top", "low")
    sync(laptop), sync(desktop)

    def rebase():
        laptop.sh(
            "git commit -q --allow-empty -m upstream; git push -q;"
            "git rebase -q --update-refs main top; git switch -q main"
        )

    rebase()
    branch(desktop, "top", file="more")
    sync(laptop)
    assert sync(desktop) == {"low": "took", "top": "merged sent"}
    assert desktop.git("rev-parse", "top~2") == laptop.git("rev-parse", "low")
    sync(laptop)

    rebase()
    for repo in two:
        branch(repo, "top")
    sync(laptop)
    before = shelf(desktop)
    assert sync(desktop) == {"low": "stacked", "top": "sent conflict"}
    assert shelf(desktop) == before


def test_a_stack_that_was_sent_whole_follows_a_resume_in_both_directions(two):
    laptop, desktop = two
    branch(laptop, "low")
    branch(laptop, "top", "low")
    branch(laptop, "mine")
    branch(laptop, "gone")
    laptop.git("switch", "-q", "top")
    api(laptop).send(scope="all")
    api(desktop).resume()
    branch(desktop, "mine")
    desktop.git("branch", "-qD", "gone")
    mine = desktop.git("rev-parse", "mine")
    branch(laptop, "mine", file="other")
    for number, (sender, taker) in enumerate([two, two[::-1]]):
        sender.git("rebase", "-q", "--update-refs", "--force-rebase", "--signoff", "main",
                   env={"GIT_COMMITTER_NAME": f"Pass{number}"})  # fmt: skip
        api(sender).send(scope="all")
        api(taker).resume()
        assert taker.git("rev-parse", "low", "top") == sender.git("rev-parse", "low", "top")
    assert desktop.git("rev-parse", "mine") == mine
    assert not desktop.git("branch", "--list", "gone")


def test_a_store_that_lost_its_sessions_gets_them_back_with_their_parked_edits(two, tmp_path):
    laptop, desktop = two
    laptop.git("switch", "-qc", "topic")
    laptop.make_wip()
    sent = laptop.state()
    sync(laptop)
    laptop.sh("git stash push -qu -m kept; git switch -q main")
    sync(laptop)
    wipe(tmp_path / "store")

    assert sync(laptop) == {"topic": "sent", "kept": "sent"}
    api(desktop).resume("topic")
    assert desktop.state() == sent


def test_work_trees_share_a_branch_and_keep_their_detached_heads_apart(two):
    laptop, desktop = two
    laptop.sh(
        "git worktree add -q ../one -b topic; cd ../one; echo 1 >f; git add f; git commit -qm f"
    )
    laptop.sh("for n in x y; do git worktree add -q --detach ../$n; echo $n >../$n/$n; done")
    desktop.sh("git switch -q --detach HEAD~")
    looking = desktop.state()
    sync(laptop), sync(desktop)
    laptop.sh("git -C ../one commit -q --amend -m better; git worktree remove ../one")

    assert sync(Repo(laptop.path / "../x", laptop.env)) == {"topic": "sent"}
    assert sync(desktop) == {"topic": "took"}
    assert desktop.git("log", "--format=%s", "main..topic") == "better"
    assert desktop.state() == looking
    assert not (laptop.path / "../x/y").exists()


def test_branches_that_git_is_using_or_that_are_excluded_stay(two):
    laptop, desktop = two
    for name in ("busy", "a/b", "private/x"):
        branch(laptop, name)
    laptop.git("config", "teleport.sync.exclude", "private/*")
    desktop.git("branch", "a")
    sync(laptop)
    assert sync(desktop) == {"busy": "took", "a/b": "branch_conflict"}
    desktop.sh("git branch -qD a; git switch -q busy; git bisect start HEAD HEAD~2")
    branch(laptop, "busy")
    sync(laptop)
    assert sync(desktop) == {"busy": "branch_in_use", "a/b": "took"}


def test_an_excluded_branch_leaves_neither_in_a_stash_nor_by_watch(two):
    laptop, _ = two
    laptop.git("config", "teleport.sync.exclude", "private/*")
    branch(laptop, "private/x")
    laptop.sh("git switch -q private/x; echo 1 >>a; git stash -q; echo 2 >>a")

    assert sync(laptop) == {}
    laptop.teleport("watch", "--once")
    assert not api(laptop).sessions()
    assert api(laptop).status().next is None


def test_it_says_so_when_nothing_can_arrive_from_another_machine(two):
    laptop, _ = two
    del laptop.env["GIT_TELEPORT_STORE"]
    assert "on this machine only" in laptop.teleport("sync").stderr


def test_a_merge_inside_a_submodule_alone_is_called_a_merge(two):
    laptop, desktop = two
    allowed = "git -c protocol.file.allow=always submodule -q"
    laptop.sh(f"{allowed} add $(git remote get-url origin) sub; git commit -qm sub; git push -q")
    desktop.sh(f"git pull -q; {allowed} update --init")
    for repo in two:
        repo.write(f"sub/{repo.path.name}", "edit\n")
    sync(laptop)
    assert sync(desktop, dry_run=True) == sync(desktop) == {"main": "merged sent"}


@pytest.mark.parametrize("then", ["true", "git switch -q main"])
def test_a_conflict_that_one_side_gives_up_is_over_for_the_other(two, then):
    laptop, desktop = two
    branch(laptop, "topic")
    sync(laptop), sync(desktop)
    for repo in two:
        branch(repo, "topic")
        repo.git("switch", "-q", "topic")
    sync(laptop)
    assert sync(desktop) == {"topic": "sent conflict"}
    laptop.sh(f"git reset -q --hard HEAD~; {then}")

    assert "sent" in sync(laptop)["topic"]
    assert sync(desktop) == sync(laptop) == {}
    assert shelf(laptop) == shelf(desktop)


def test_a_locked_branch_holds_up_no_other(two):
    laptop, desktop = two
    branch(laptop, "free")
    branch(laptop, "stuck")
    sync(laptop)
    desktop.write(".git/refs/heads/stuck.lock", "")
    assert sync(desktop) == {"free": "took", "stuck": "locked"}


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_jobs_pushed_branch_does_not_stand_for_the_work_under_it(two, is_taken):
    laptop, desktop = two
    branch(laptop, "topic"), branch(laptop, "teleport/format", start="topic")
    laptop.git("push", "-q", "origin", "teleport/format")
    if is_taken:
        laptop.git("branch", "-f", "topic", "teleport/format")
    assert "not sent: the unpushed commits on topic" in api(laptop).send().notes
    assert ("teleport/format" in sync(laptop), sync(desktop)["topic"]) == (is_taken, "took")
    assert desktop.git("rev-parse", "topic") == laptop.git("rev-parse", "topic")
