"""What comes up once work has been going to and fro for a while."""

import shutil

import pytest

from tests.lines.conftest import states
from tests.support.agents import ClaudeTranscript
from tests.support.programs import need

pytestmark = pytest.mark.slow


@pytest.fixture
def talk(monkeypatch):
    def transcript(repo, conversation_id=None):
        with monkeypatch.context() as patch:
            patch.setenv("HOME", repo.env["HOME"])
            return ClaudeTranscript(repo.path, conversation_id)

    return transcript


def next_command(repo):
    return repo.json("teleport", "status")["next"]


def is_idle(repo):
    return "Nothing has changed" in repo.sh("git teleport watch --once 2>&1")


def test_a_merge_keeps_the_lfs_files_of_both_sides(pair):
    need("git-lfs")
    one, two = pair
    two.sh("git lfs install")
    one.sh("git lfs install; git lfs track '*.bin'; git teleport send")
    two.sh("git teleport resume; seq 500 >theirs.bin; git teleport send")
    one.sh("seq 600 >ours.bin")
    expected = one.files() | two.files()
    one.sh("git teleport resume --merge; git teleport send")
    two.teleport("resume")
    assert one.files() == two.files() == expected


def test_a_merge_keeps_what_a_clean_filter_drops(pair):
    one, two = pair
    one.sh(
        "git config filter.strip.clean 'sed /output/d'; echo 'n filter=strip' >.git/info/attributes"
    )
    one.write("n", "cell\noutput\n")
    two.sh("echo more >>note; git teleport send")
    one.teleport("resume", "--merge")
    assert (one.read("n"), one.read("note")) == ("cell\noutput\n", "note\nmore\n")


def test_gc_keeps_an_open_tip_even_with_force(pair):
    one, _ = pair
    done = one.json("teleport", "gc", "--older-than", "0s", "--force")
    [kept] = done["kept"]
    assert not done["deleted"] and f"git teleport rm {kept['name']}" in kept["reason"]


def test_a_conversation_is_news_though_no_file_has_changed(pair, talk):
    one, two = pair
    first = talk(one).exchange("why", "because")
    one.teleport("send", "--transcript", "claude")
    assert states(two) == {"topic": "behind"}
    assert two.json("teleport", "resume")["transcript"]["outcome"] == "new"
    assert states(two) == {"topic": "synced"}
    talk(two, first.id).exchange("and then", "the end")
    two.teleport("send", "--transcript", "claude")
    one.teleport("resume")
    assert "the end" in first.path.read_text()


def test_a_conversation_about_a_clean_checkout_is_not_a_closed_line(machine, talk):
    one, two = machine("one"), machine("two")
    talk(one).exchange("how does it work", "like this")
    one.teleport("send", "--transcript", "claude")
    assert two.json("teleport", "resume")["transcript"]["outcome"] == "new"
    assert states(one) == states(two) == {"main": "synced"}


def test_a_conversation_that_has_only_arrived_is_not_sent_back(pair, talk):
    one, two = pair
    first = talk(one).exchange("why", "because")
    one.sh("echo more >>note; git teleport send --transcript claude")
    two.sh("git config teleport.transcript auto; git teleport resume")
    assert is_idle(two)
    talk(two, first.id).exchange("and then", "the end")
    assert not is_idle(two)


def test_an_idle_watch_does_not_supersede_files_that_went_on_request(pair):
    one, two = pair
    for repo in pair:
        repo.write(".git/info/exclude", "local.cfg\n")
    one.sh("echo x >local.cfg; git teleport send --include local.cfg")
    assert is_idle(one)
    two.teleport("resume")
    assert two.read("local.cfg") == "x\n" and is_idle(two)
    two.write("note", "changed\n")
    assert not is_idle(two)


@pytest.mark.parametrize("order", ["git push -q; git teleport send", "git teleport send; git push"])
def test_edits_finished_elsewhere_give_way_even_after_a_fetch(machine, order):
    one, two = machine("one"), machine("two")
    one.sh("echo draft >>a; git teleport send")
    two.sh(f"git teleport resume; echo final >>a; git commit -qam done; {order}")
    one.git("fetch")
    assert states(one) == {"main": "behind"}
    one.teleport("resume")
    assert one.state() == two.state() and states(one) == {"main": "synced"}


def test_parked_edits_come_back_after_git_has_switched_to_their_branch(pair):
    one, two = pair
    one.sh("git stash -qu; git switch -q main; git switch -q topic")
    assert one.json("teleport", "status")["lines"][0]["parked"]
    assert not one.json("teleport", "resume")["changed"]
    one.teleport("resume", "topic")
    assert one.state() == two.state()


def test_a_removed_line_is_closed_where_it_is_checked_out(pair):
    one, two = pair
    one.teleport("rm", "topic")
    assert states(one) == states(two) == {"topic": "closed"}
    assert "never sent" not in two.teleport().stdout
    assert "merged or deleted" in two.sh("git teleport resume 2>&1")
    two.write("note", "more\n")
    assert states(two) == {"topic": "unsent"}


def test_work_under_a_new_branch_name_can_be_sent(pair):
    one, two = pair
    two.sh("echo theirs >note; git teleport send")
    one.write("note", "ours\n")
    beside = one.json("teleport", "resume", "--worktree")["directory"]
    one.teleport("send", cwd=beside)
    assert one.json("teleport", "status", cwd=beside)["lines"][0]["state"] == "synced"


def test_send_says_what_continues_unchanged_work(pair):
    one, two = pair
    assert not one.json("teleport", "send")["notes"]
    two.write("note", "more\n")
    newer = two.json("teleport", "send")["id"]
    [note] = one.json("teleport", "send")["notes"]
    assert note.startswith(newer)


def test_status_points_to_unsent_work_in_another_work_tree(pair, tmp_path):
    one, _ = pair
    one.sh(f"git worktree add -q {tmp_path}/other -b other; echo x >{tmp_path}/other/x")
    one.teleport("send", cwd=tmp_path / "other")
    (tmp_path / "other/x").write_text("y\n")
    one.sh(next_command(one))
    assert states(one) == {"topic": "synced", "other": "synced"}


def test_a_merge_on_another_branch_says_how_to_get_past_the_edits_here(pair):
    one, two = pair
    two.sh("git add -A; git commit -qm theirs; git teleport send")
    one.sh("git stash -qu; git commit -q --allow-empty -m ours; git switch -q main; echo x >>a")
    assert "send or stash" in one.error("teleport", "resume", "--merge", "topic")["hint"]
    one.sh("git teleport send; git teleport resume --merge topic")
    assert one.git("log", "-2", "--format=%s").split() == ["ours", "theirs"]


def test_gc_keeps_the_base_of_unsent_work_here(pair):
    one, two = pair
    two.sh("echo 31 >>long; echo x >dropped; git teleport send")
    one.sh("git teleport resume; echo mine >mine")
    two.sh("echo 32 >>long; rm dropped; git teleport send")
    assert len(one.json("teleport", "gc", "--older-than", "0s")["deleted"]) == 2
    one.teleport("resume", "--merge")
    assert one.files() == two.files() | {"mine": (False, b"mine\n")}


def test_expiry_keeps_the_session_where_two_tips_parted(pair, machine):
    one, two = pair
    two.sh("echo more >>note; git teleport send")
    one.sh("echo mine >mine; git teleport send; git teleport gc --older-than 0s")
    third = machine("third")
    third.sh("git teleport resume; git teleport resume --merge")
    assert third.files() == two.files() | {"mine": (False, b"mine\n")}


def test_gc_keeps_work_that_was_taken_off_the_default_branch_again(machine):
    one = machine("one")
    one.sh("git switch -qc topic; echo x >>a; git commit -qam x; git teleport send")
    one.sh("git switch -q main; git push -q origin topic:main")
    assert states(one, "--all") == {"topic": "closed"}
    one.git("push", "-qf", "origin", "main")
    assert not one.json("teleport", "gc")["deleted"]


def park(one, two):
    two.sh("git stash -qu; git switch -qc other; echo x >x; git teleport send")
    one.teleport("resume", "other")


def test_parked_edits_that_vanish_from_the_store_can_be_had_from_the_copy(pair, tmp_path):
    one, two = pair
    before = one.state()
    park(one, two)
    for folder in ("sessions", "index"):
        shutil.rmtree(tmp_path / "store" / folder)
    hint = one.error("teleport", "resume", "topic")["hint"]
    one.sh(f"git stash -qu; {hint.partition(': ')[2]}")
    assert one.state() == before


def test_the_news_in_a_receipt_is_as_it_stands_afterwards(pair):
    one, two = pair
    park(one, two)
    one.git("switch", "-q", "topic")
    assert one.json("teleport", "resume", "other")["news"] == []
