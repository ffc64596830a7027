"""Which work is current: over several machines, branches and days."""

import os
import shutil
import sys

import pytest

from git_teleport import Teleport
from tests.lines.conftest import states
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


def api(repo):
    return Teleport(repo.path, environ=repo.env)


def autosave(repo, text, *options):
    repo.write("note", text)
    return repo.json("teleport", "watch", "--once", *options)["id"]


def test_the_four_states_and_what_each_says_to_do(pair):
    one, two = pair

    def seen(*options):
        status = one.json("teleport", "status", *options)
        return status["lines"][0]["state"], status["next"]

    assert seen() == seen("--offline") == ("synced", None)
    two.sh("echo more >>note; git teleport send")
    assert seen("--offline") == ("synced", None)
    assert seen() == seen("--offline") == ("behind", "git teleport resume")
    one.write("mine", "x\n")
    assert seen() == seen("--offline") == ("diverged", "git teleport resume --merge")
    one.teleport("resume", "--merge")
    assert seen() == seen("--offline") == ("unsent", "git teleport send")
    assert one.teleport().stdout.splitlines()[-1] == "Next: git teleport send"
    one.teleport("send")
    assert seen("--offline") == seen() == ("synced", None)


def test_resume_never_goes_back_and_send_never_repeats(pair):
    one, two = pair
    first = two.json("teleport", "send")
    assert first["already_sent"] and len(two.json("teleport", "list")) == 1
    two.write("note", "newer\n")
    for expected in ("unsent", "synced"):
        before, resumed = two.state(), two.json("teleport", "resume")
        assert (resumed["state"], resumed["changed"], two.state()) == (expected, False, before)
        two.teleport("send")
    assert [each["current"] for each in one.json("teleport", "list")] == [True, False]
    assert not two.json("teleport", "send", "--force")["already_sent"]


def test_an_untouched_copy_follows_any_number_of_sends_and_rewrites(pair):
    one, two = pair
    for number in range(45):
        one.git("commit", "-q", "--amend", "-m", f"take {number}", "--only")
        sent = api(one).send()
        if number == 21:
            two.teleport("resume")
    assert two.json("teleport", "resume")["id"] == sent.id and two.state() == one.state()


def test_an_idle_watch_sends_nothing_and_prunes_only_its_own_lines_past(pair, machine):
    one, two = pair
    last = [autosave(one, f"{n}\n", "--keep=1") for n in range(3)][-1]
    assert two.json("teleport", "watch", "--once") == {"id": None}
    one.sh("git stash -qu; git switch -qc hotfix origin/main")
    for number in range(3):
        autosave(one, f"hot {number}\n", "--keep=1")
    assert machine("three").json("teleport", "resume", "topic")["id"] == last


def test_a_tip_that_vanishes_is_sent_again_but_not_one_that_was_removed(pair, tmp_path):
    one, two = pair
    shutil.rmtree(tmp_path / "store/sessions")
    shutil.rmtree(tmp_path / "store/index")
    assert states(two) == {"topic": "unsent"} and two.json("teleport", "watch", "--once")["id"]
    one.teleport("rm", "topic")
    assert two.json("teleport", "watch", "--once") == {"id": None} and not two.json(
        "teleport", "list"
    )
    assert autosave(two, "new work\n") == one.json("teleport", "resume")["id"]


def test_a_copied_checkout_does_not_pass_for_the_original(pair, tmp_path):
    one, two = pair
    one.run("cp", "-a", one.path, tmp_path / "copy")
    copy = Repo(tmp_path / "copy", one.env)
    one.sh("echo 1 >first; git teleport send; echo 2 >>first; git teleport send")
    copy.sh("echo copy >second; git teleport send")
    assert states(copy) == states(one) == {"topic": "diverged"}
    assert two.json("teleport", "resume")["news"] == ["git teleport resume --merge"]
    two.teleport("resume", "--merge")
    assert two.read("first") + two.read("second") == "1\n2\ncopy\n"


def test_edits_are_parked_and_come_back(pair):
    one, two = pair
    before = one.state()
    two.sh("git stash -qu; git switch -qc hotfix origin/main; echo h >>b; git teleport send")
    assert "parked the edits on topic" in one.teleport("resume").stdout
    assert [row["parked"] for row in one.json("teleport", "status")["lines"]] == [False, True]
    assert not one.json("teleport", "resume")["changed"]
    one.sh("git stash -q; git switch -q topic")
    assert (
        one.json("teleport", "watch", "--once") == {"id": None} and states(one)["topic"] == "behind"
    )
    one.teleport("resume")
    assert one.state() == before


def test_work_begun_without_the_parked_edits_does_not_replace_them(pair):
    one, two = pair
    two.sh(
        "git stash -qu; git switch -qc hotfix origin/main; git commit -q --allow-empty -m h; git teleport send"
    )
    one.sh("git teleport resume; git switch -q topic; echo other >other; git teleport send")
    assert states(one)["topic"] == "diverged"
    one.teleport("resume", "--merge")
    assert one.read("note") + one.read("other") == "note\nother\n"


def test_undo_takes_the_line_back_too(pair):
    one, two = pair
    two.sh("echo theirs >>note; git teleport send")
    one.sh("git teleport resume; git teleport undo; echo mine >mine; git teleport send")
    assert states(one) == states(two) == {"topic": "diverged"}


@pytest.mark.parametrize("landing", ["merge --no-edit", "merge --squash", "cherry-pick"])
def test_a_line_closes_once_the_default_branch_holds_it(machine, landing):
    one, two = machine("one"), machine("two")
    one.sh("git switch -qc topic; echo work >>a; git commit -qam work")
    sent = one.json("teleport", "send")["id"]
    assert states(two) == {"topic": "behind"}
    one.sh(
        f"git switch -q main; echo b >>b; git commit -qam other; git {landing} topic;"
        "git commit -qm squashed || :; echo later >>a; git commit -qam later; git push -q"
    )
    two.git("pull", "-q")
    assert not two.json("teleport", "resume")["changed"] and "topic" not in states(two)
    assert two.error("teleport", "resume", "topic")["code"] == "line_closed"
    assert two.json("teleport", "gc")["deleted"] == [sent]


def test_a_branch_deleted_here_comes_back_only_with_new_work(pair):
    one, two = pair
    two.sh("git stash -qu; git switch -q main; git branch -qD topic")
    assert not two.json("teleport", "resume")["changed"] and states(two, "--all") == {
        "topic": "closed"
    }
    one.sh("echo more >>note; git teleport send")
    two.teleport("resume")
    assert two.state() == one.state()


def test_each_work_tree_takes_its_own_line(machine, tmp_path):
    one, two = machine("one"), machine("two")
    for repo in (one, two):
        for name in "xy":
            repo.git("worktree", "add", "-q", f"{repo.path}-{name}", "-b", name)
    for name in "xy":
        Repo(f"{one.path}-{name}", one.env).sh(f"echo {name} >work; git teleport send")
    assert not two.json("teleport", "resume")["changed"]
    here = Repo(f"{two.path}-x", two.env)
    assert here.json("teleport", "resume")["news"] == [f"git -C {two.path}-y teleport resume"]
    assert here.read("work") == "x\n"


@pytest.mark.parametrize(("name", "is_shared"), [("other/origin.git", True), ("blog.git", False)])
def test_a_fork_shares_lines_and_a_project_from_one_template_does_not(
    machine, origin, tmp_path, name, is_shared
):
    one = machine("one")
    shutil.copytree(origin, tmp_path / name)
    there = Repo.clone(tmp_path / name, tmp_path / "there")
    there.env = one.env
    there.sh(
        "echo own >own; git add own; git commit -qm own; git push -q; echo wip >wip; git teleport send"
    )
    assert bool(states(one)) == is_shared


@pytest.mark.parametrize("missing", ["sessions", "index"])
def test_a_half_synced_store_never_passes_older_work_off_as_current(pair, tmp_path, missing):
    one, two = pair
    newer = one.sh("echo newer >note; git teleport send -q; cat .git/teleport/current")
    for path in (tmp_path / "store" / missing).rglob(f"*{newer[-8:]}*"):
        path.unlink()
    if missing == "sessions":
        assert two.error("teleport", "resume")["code"] == "store_incomplete"
        assert "may be newer" in two.teleport("status").stdout
    else:
        two.teleport("resume")
        assert two.state() == one.state()


def test_send_names_what_it_leaves_and_an_upstream_is_not_gone(pair):
    one, two = pair
    one.sh(
        "git stash -q; git switch -qc pushed origin/main; git commit -q --allow-empty -m p; git push -qu origin pushed"
    )
    one.sh("git branch aside $(git commit-tree -p HEAD -m aside HEAD^{tree})")
    notes = " ".join(one.json("teleport", "send")["notes"])
    assert "stash" in notes and "aside" in notes and "topic" not in notes
    two.teleport("resume", "pushed")
    assert two.git("status", "-sb").splitlines()[0] == "## pushed...origin/pushed"


def test_show_and_diff_take_a_branch(pair):
    one, two = pair
    one.sh("echo more >>note; git teleport send -m newest")
    assert two.json("teleport", "show", "topic")["title"] == "newest"
    patch = two.teleport("diff", "--here", "topic").stdout
    assert [line for line in patch.splitlines() if line[0] in "+-"] == [
        "--- a/note",
        "+++ b/note",
        "+more",
    ]


def test_edits_that_were_committed_before_leaving_are_not_parked(pair):
    one, two = pair
    one.sh("echo 1 >draft; git teleport send")
    two.sh("git teleport resume; echo theirs >other; git teleport send")
    one.sh("echo 2 >>draft; git add -A; git commit -qm done; git switch -q main")
    assert one.json("teleport", "resume", "topic", "--merge")["merged"]
    assert (one.read("draft"), one.read("other")) == ("1\n2\n", "theirs\n")
    one.sh("git teleport send; git add -A; git commit -qm more; git switch -q main")
    [row] = one.json("teleport", "status")["lines"]
    assert (row["state"], row["parked"]) == ("unsent", False)
    assert "on topic has yet to be sent" in one.teleport("resume", "topic").stdout


@pytest.mark.parametrize("small_files", [0, 9])
def test_status_stores_no_large_file(pair, small_files):
    one, _ = pair
    one.sh(f"head -c 3000000 /dev/urandom >large; for n in $(seq {small_files}); do : >s$n; done")
    assert one.json("teleport", "status")["lines"][0]["state"] == "unsent"
    assert int(one.sh("git fsck --no-dangling; du -sk .git").split()[0]) < 2000
    one.teleport("send")
    assert one.json("teleport", "status")["lines"][0]["state"] == "synced"


def test_a_store_that_is_away_leaves_the_offline_status(pair):
    one, _ = pair
    store = one.json("teleport", "status")["store"]
    os.rename(store, f"{store}-away")
    assert "status --offline" in one.error("teleport", "status")["hint"]
    assert one.json("teleport", "status", "--offline")["lines"][0]["state"] == "synced"


def test_the_same_work_on_two_machines_is_not_sent_back_and_forth(pair):
    for repo in pair:
        repo.sh("echo same >note; git teleport send")
    for repo in pair * 2:
        assert repo.json("teleport", "status")["lines"][0]["state"] == "synced"
        assert repo.json("teleport", "send")["already_sent"]


def test_work_that_was_published_just_before_a_kill_is_not_sent_again(pair, monkeypatch):
    one, two = pair
    one.write("note", "later\n")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("git_teleport.session.send.note_departure", lambda *_: sys.exit())
        Teleport(one.path, environ=one.env).send()
    two.sh("git teleport resume; echo more >>note; git teleport send")

    assert one.json("teleport", "send")["already_sent"]
    assert states(one) == {"topic": "behind"}
