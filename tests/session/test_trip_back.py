"""What never travelled survives the trip back, however many machines it goes through."""

import re
from pathlib import Path

import pytest

from tests.support.repos import Repo

pytestmark = pytest.mark.slow


@pytest.fixture
def third(origin, tmp_path):
    return Repo.clone(origin, tmp_path / "third")


def hop(repo, script=":", *options):
    """Resume, work, and send."""
    repo.sh(f"git teleport resume; {script}")
    repo.teleport("send", *options)


def copies_named(receipt):
    found = (re.fullmatch("'(.*)' held bytes .* kept as '(.*)'", note) for note in receipt["notes"])
    return {match[1]: Path(match[2]).read_text() for match in found if match}


@pytest.mark.parametrize(
    "there",
    [
        "git init -q tool",
        "git init -q tool; git -C tool add .; git -C tool commit -qm start",
        "echo tool >.git/info/exclude",
        "git config seed.exclude tool",
    ],
)
def test_a_folder_that_is_left_behind_is_kept_round_after_round(laptop, desktop, third, there):
    laptop.sh("mkdir -p tool/src; echo mine >tool/src/main; git teleport send")
    for turn in "12":
        hop(desktop, f"{there}; echo {turn} >a" if turn == "1" else f"echo {turn} >a")
        hop(third, f"echo {turn} >b")
        hop(laptop)
        assert [laptop.read(name) for name in ("tool/src/main", "a", "b")] == [
            "mine\n",
            *[f"{turn}\n"] * 2,
        ]


def test_a_folder_that_was_deleted_there_is_deleted_here(laptop, desktop):
    laptop.sh("mkdir tool; echo mine >tool/main; git teleport send")
    hop(desktop, "rm -r tool")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()


def test_an_edit_that_a_third_machine_never_saw_and_then_changed_is_kept(laptop, desktop, third):
    laptop.sh("echo mine >b; git teleport send")
    hop(desktop, "echo 1 >d/x", "--exclude=b")
    hop(third, "echo theirs >b")
    before = laptop.state()
    assert copies_named(laptop.json("teleport", "resume")) == {"b": "mine\n"}
    assert laptop.state() == third.state()
    laptop.sh("git teleport undo")
    assert laptop.state() == before
    laptop.sh("git teleport undo; echo again >b; git teleport send")
    assert third.json("teleport", "resume")["notes"] == []
    assert third.state() == laptop.state()


@pytest.mark.parametrize("then", [":", "git commit -qam untrack"])
def test_a_file_that_was_untracked_and_ignored_here_stays(laptop, desktop, then):
    laptop.sh("echo mine >>b; git rm -qf --cached b; echo b >.gitignore; git teleport send")
    hop(desktop, f"echo 1 >a; {then}")
    laptop.write("b", "edited since\n")
    before = laptop.state()
    laptop.teleport("resume")
    assert laptop.state() == desktop.state() | {"files": laptop.files()}
    assert laptop.read("b") == "edited since\n"
    laptop.teleport("undo")
    assert laptop.state() == before
    laptop.teleport("undo")
    desktop.sh("echo 2 >a; git teleport send")
    laptop.teleport("resume")
    assert (laptop.read("a"), laptop.read("b")) == ("2\n", "edited since\n")


def test_an_untracked_and_ignored_file_is_in_the_way_of_one_that_is_tracked_again(laptop, desktop):
    laptop.sh("echo mine >>b; git rm -qf --cached b; echo b >.gitignore; git teleport send")
    hop(desktop, "git checkout HEAD b")
    assert laptop.error("teleport", "resume")["details"] == ["b"]


@pytest.mark.parametrize("here", [":", "echo mine >b"])
@pytest.mark.parametrize("then", [":", "git commit -qm untrack"])
def test_a_file_that_was_untracked_and_ignored_there_stays(laptop, desktop, here, then):
    laptop.sh(f"{here}; git teleport send")
    before = laptop.state()
    hop(desktop, f"git rm -qf --cached b; echo b >.gitignore; {then}")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()
    assert laptop.teleport("resume").stdout.startswith("Already up to date")
    desktop.sh("echo 2 >a; git teleport send")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()
    laptop.teleport("undo", "2")
    assert laptop.state() == before


@pytest.fixture
def notebook(laptop, desktop):
    laptop.sh(
        "git config --global filter.strip.clean 'sed /^output/d';"
        "echo 'n* filter=strip' >.gitattributes; echo 'cell 1' >n; git add -A; git commit -qm n"
    )


@pytest.mark.parametrize("here", ["echo 'cell 2' >>n", ":", "git add n"])
@pytest.mark.parametrize("there", ["echo 'cell 3' >>n", "git rm -qf n"])
def test_outputs_that_a_filter_held_back_are_kept(laptop, desktop, notebook, here, there):
    laptop.sh(f"echo output >>n; {here}; git teleport send")
    before, mine = laptop.files(), laptop.read("n")
    hop(desktop, there)
    receipt = laptop.json("teleport", "resume")
    assert laptop.state() == desktop.state()
    laptop.teleport("undo")
    assert laptop.files() == before
    assert laptop.git("diff", "--name-only") == ("n" if "cell" in here else "")
    laptop.sh("rm -r .git/teleport/undo; git gc -q --prune=now; git seed clean")
    assert copies_named(receipt) == {"n": mine}


@pytest.mark.parametrize("there", ["echo 1 >a", "git commit -qam cell", "chmod +x n"])
def test_outputs_stay_if_the_other_side_kept_the_cells(laptop, desktop, notebook, there):
    laptop.sh("echo 'cell 2' >>n; git teleport send; echo output >>n")
    hop(desktop, there)
    assert laptop.json("teleport", "resume")["notes"] == []
    assert laptop.read("n") == "cell 1\ncell 2\noutput\n"
    assert laptop.state()["status"] == desktop.state()["status"]


@pytest.mark.parametrize("here", [":", "git add n"])
@pytest.mark.parametrize(
    "rule",
    [
        "git config core.autocrlf input",
        "git config filter.s.clean 'sed /^output/d'; echo 'n filter=s' >.git/info/attributes",
    ],
)
def test_a_conversion_on_the_other_side_alone_changes_nothing(laptop, desktop, here, rule):
    laptop.sh(rf"printf 'cell\r\noutput\r\n' >n; {here}; git teleport send")
    expected = laptop.files()
    desktop.sh(f"{rule}; git teleport resume; git gc -q --prune=now")
    laptop.sh("echo 1 >a; git teleport send")
    hop(desktop, "git checkout a; git gc -q --prune=now")
    laptop.teleport("resume")
    assert laptop.files() == expected
    laptop.sh("echo more >>n; git teleport send")
    desktop.teleport("resume")
    assert desktop.files() == laptop.files()
    desktop.teleport("undo")
    assert desktop.files() == expected


def test_applying_a_jobs_edit_keeps_the_outputs(laptop, notebook):
    laptop.sh("echo output >>n")
    job = laptop.json("teleport", "run", "--", "sh", "-c", "echo 'cell 2' >>n")["id"]
    kept = re.search("kept as '(.*)'", laptop.teleport("pull", "--apply", job).stdout)[1]
    assert (laptop.read("n"), laptop.read(kept)) == ("cell 1\ncell 2\n", "cell 1\noutput\n")


def test_a_filter_that_loses_nothing_needs_no_copy(laptop, desktop):
    laptop.sh(
        "for way in clean smudge; do git config --global filter.rot.$way 'tr a-z n-za-m'; done;"
        "echo 'n filter=rot' >.gitattributes; echo mine >n; git teleport send"
    )
    hop(desktop, "echo theirs >n")
    assert (laptop.json("teleport", "resume")["notes"], laptop.read("n")) == ([], "theirs\n")


MODES = (
    "echo new >script; chmod +x script a; ln -s a link; rm b; ln -s a b;"
    "rm was-link; echo text >was-link; chmod -x was-script"
)


@pytest.fixture
def limited(laptop, origin, tmp_path):
    """A checkout on a disk with neither executable bits nor symlinks, as git sees it."""
    laptop.sh("ln -s a was-link; echo >was-script; chmod +x was-script; git add -A")
    laptop.sh("git commit -qm modes; git push -q")
    repo = Repo.clone(origin, tmp_path / "limited", "-c", "core.symlinks=false")
    repo.git("config", "core.fileMode", "false")
    return repo


def test_modes_pass_through_a_disk_that_cannot_hold_them(laptop, limited, third):
    laptop.sh(f"{MODES}; git teleport send")
    hop(limited, "echo more >>script")
    expected = laptop.files() | {"script": (True, b"new\nmore\n")}
    hop(third)
    hop(laptop, "echo 1 >d/x")
    assert third.files() == expected
    hop(limited, "git teleport undo; git teleport undo; git add script")
    laptop.teleport("resume")
    assert laptop.files() == expected | {"d/x": (False, b"1\n")}
    laptop.sh("git reset -q --hard; git clean -qf; git teleport send")
    limited.teleport("resume")
    assert limited.json("teleport", "send")["has_wip"] is False


def test_a_private_file_stays_private(laptop, limited):
    laptop.sh("echo mine >notes; chmod 600 notes; git teleport send")
    hop(limited, "chmod 755 notes; echo more >>notes")
    laptop.teleport("resume")
    assert (laptop.path / "notes").stat().st_mode & 0o777 == 0o600


def test_a_stand_in_that_was_edited_or_discarded_is_taken_as_it_is(laptop, limited):
    laptop.sh(f"{MODES}; git teleport send")
    hop(limited, "echo text >link; git checkout was-link b; rm script")
    laptop.teleport("resume")
    files = laptop.files()
    assert (files["link"], files["was-link"]) == ((False, b"text\n"), "a")
    assert (files["b"], "script" in files) == ((False, b"b\nb2\n"), False)


@pytest.mark.parametrize("sender", ["touch -d 2001-01-01 dos", "echo more >>dos", "git rm -qf dos"])
def test_crlfs_that_were_committed_under_text_are_no_change(laptop, desktop, sender):
    laptop.sh(r"printf 'x\r\n' >dos; git add dos; git commit -qm dos")
    laptop.sh("echo 'dos text' >.gitattributes; git add .gitattributes; git commit -qm text")
    laptop.sh(f"git push -q; {sender}; echo 1 >a; git teleport send")
    assert desktop.sh("git pull -q; touch -d 2001-01-01 dos; git status -s") == " M dos\n"
    hop(desktop, "echo 2 >a")
    laptop.teleport("resume")
    assert laptop.files() == desktop.files()


def test_ignore_stat_hides_nothing_that_arrives(laptop, desktop):
    laptop.make_wip()
    laptop.sh("git config --global core.ignoreStat true; git teleport send")
    hop(desktop, "echo more >>a; git commit -q --allow-empty -m next")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()


def test_a_hidden_edit_over_a_staged_one_stays_hidden(laptop, desktop):
    laptop.sh("git config core.ignoreStat true; echo staged >a; git add a; echo hidden >a")
    laptop.teleport("send")
    hop(desktop, "git commit -qm staged; echo 1 >b")
    laptop.teleport("resume")
    assert (laptop.read("a"), laptop.git("status", "-s")) == ("hidden\n", "M b")


def test_a_small_trip_back_does_not_load_libgit2(laptop, desktop):
    laptop.sh("echo mine >d/x; git teleport send")
    hop(desktop, "echo theirs >d/x")
    imports = laptop.teleport("resume", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "restore.local" in imports and "pygit2" not in imports
    assert laptop.state() == desktop.state()
