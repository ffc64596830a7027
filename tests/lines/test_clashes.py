"""Merges in which something other than lines of text is in dispute."""

import pytest

pytestmark = pytest.mark.slow

FILE, FOLDER, LINK = "echo file >n", "mkdir n; echo inner >n/x", "ln -s a n"


@pytest.mark.parametrize("then", [":", "git add n", "git add n; git commit -qm n n"])
@pytest.mark.parametrize(("ours", "theirs"), [(FILE, FOLDER), (FOLDER, FILE), (FILE, LINK)])
def test_two_kinds_of_thing_under_one_name_conflict_and_both_are_kept(pair, ours, theirs, then):
    one, two = pair
    two.sh(f"{theirs}; {then}; git teleport send")
    one.sh(f"{ours}; {then}")
    before = one.state()
    one.error("teleport", "resume")
    assert one.error("teleport", "resume", "--merge")["code"] == "conflict"
    assert one.state() == before
    assert one.teleport("resume", "--merge", "--allow-conflicts", check=False).returncode == 1
    files = one.files()
    assert files["n~ours" if ours == FILE else "n~theirs"] == (False, b"file\n")
    assert files.get("n") == "a" or files["n/x"] == (False, b"inner\n")
    one.teleport("undo")
    assert one.state() == before


def test_markers_say_whose_side_is_which(pair):
    one, two = pair
    two.sh("echo there >note; git teleport send")
    one.write("note", "here\n")
    one.teleport("resume", "--merge", "--allow-conflicts", check=False)
    assert one.read("note") == "<<<<<<< ours\nhere\n=======\nthere\n>>>>>>> theirs\n"


def test_an_included_file_that_a_later_send_left_behind_is_not_taken_for_deleted(pair):
    one, two = pair
    for repo in pair:
        repo.write(".git/info/exclude", "local.cfg\n")
    one.sh("seq 9 >local.cfg; git teleport send --include local.cfg")
    two.sh("git teleport resume; seq 10 >local.cfg; git teleport send --include local.cfg")
    one.sh("seq 0 9 >local.cfg; echo x >x; git teleport send; git teleport resume --merge")
    assert one.read("local.cfg") == one.sh("seq 0 10")


def test_an_edit_to_an_included_file_is_unsent_and_not_parked(machine):
    one = machine("one")
    one.write(".git/info/exclude", "local.cfg\n")
    one.sh("echo 1 >local.cfg; git teleport send --include local.cfg; echo 2 >>local.cfg")
    [row] = one.json("teleport", "status")["lines"]
    assert (row["state"], row["parked"]) == ("unsent", False)


@pytest.mark.parametrize("then", [":", "git add -A", "git add -A; git commit -qm moved"])
def test_an_edit_that_conflicts_across_a_rename_is_not_dropped(pair, then):
    one, two = pair
    one.sh("seq 40 >draft; git teleport send")
    two.sh(f"git teleport resume; mv draft final; sed -i 1s/$/x/ final; {then}; git teleport send")
    one.sh("sed -i 1s/$/y/ draft")
    assert one.error("teleport", "resume", "--merge")["details"] == ["final"]


def test_an_edit_to_a_file_that_was_moved_onto_another_is_kept_with_the_conflict(pair):
    one, two = pair
    one.sh("seq 100 140 >other; git add -A; git commit -qm all; git teleport send")
    two.sh("git teleport resume; echo x >>long; echo theirs >>other; git teleport send")
    one.sh("git rm -q long; git commit -qm gone; mv other long")
    one.teleport("resume", "--merge", "--allow-conflicts", check=False)
    assert one.read("other").endswith("theirs\n")
