"""Odd names for HEAD, and what the receipt says where less or more travels than it seems."""

import os
import subprocess

import pytest

from tests.support.programs import need
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


def notes(repo, *options):
    said = repo.json("teleport", "send", *options)["notes"]
    return "\n".join(note for note in said if not note.startswith("not sent: the unpushed"))


@pytest.mark.parametrize("ref", ["refs/jj/root", "refs/remotes/origin/main", "refs/heads/-odd"])
def test_a_head_that_is_on_no_branch_arrives_detached(laptop, desktop, ref):
    laptop.sh(f"git update-ref {ref} HEAD; git symbolic-ref HEAD {ref}; echo new >new")
    assert f"HEAD names '{ref}'" in notes(laptop)
    desktop.teleport("resume")
    assert (desktop.git("branch", "--show-current"), desktop.read("new")) == ("", "new\n")
    desktop.sh("git add new; git commit -qm there")
    desktop.teleport("send")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()
    assert laptop.git("rev-parse", ref) == laptop.git("rev-parse", "main")


def test_without_a_commit_it_takes_no_real_branchs_name(repo, tmp_path):
    repo.sh("git symbolic-ref HEAD refs/jj/root")
    assert "arrives on 'unborn'" in notes(repo)
    Repo(tmp_path).teleport("resume", "--into", "there")
    there = Repo(tmp_path / "there")
    assert (there.git("branch", "--show-current"), there.files()) == ("unborn", repo.files())


@pytest.fixture
def latin1(tmp_path):
    (tmp_path / "locales").mkdir()
    name = "en_US.ISO-8859-1"
    command = [need("localedef"), "-i", "en_US", "-f", "ISO-8859-1", tmp_path / "locales" / name]
    subprocess.run(command, check=True)
    return {"LOCPATH": str(tmp_path / "locales"), "LC_ALL": name}


# In Latin-1, the last bytes of "à" and "Å" are a space and a line break.
@pytest.mark.parametrize("name", ["日本-Å-voilà".encode(), b"caf\xe9"])
@pytest.mark.parametrize("in_latin1", ["sender", "receiver"])
def test_ref_names_keep_their_bytes(laptop, desktop, latin1, name, in_latin1):
    branch = os.fsdecode(name)
    laptop.sh(
        f"git switch -qc {branch}; echo 1 >c; git add c; git commit -qm c; git tag v{branch};"
        "git push -qu origin HEAD; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi main"
    )
    (laptop if in_latin1 == "sender" else desktop).env = latin1
    laptop.teleport("send")
    desktop.teleport("resume")
    desktop.git("rebase", "--continue")
    names = desktop.sh(
        "git branch --show-current; git config branch.$(git branch --show-current).merge"
    )
    assert names.split("\n") == [branch, f"refs/heads/{branch}", ""]


def test_excluding_a_committed_file_says_that_commits_hold_it(laptop):
    laptop.sh(
        "echo x >was; git add was; git commit -qm x; git rm -q was; git commit -qm y; echo n >new"
    )
    said = notes(laptop, "--exclude", "was", "--exclude", "d", "--exclude", "new")
    assert said.endswith("commits still hold 'd/x', 'was'")
    assert notes(laptop, "--exclude", "new") == ""


def test_a_file_that_was_untracked_and_ignored_is_named(laptop, desktop):
    laptop.sh("echo mine >>a; git rm -qf --cached a; echo a >.gitignore")
    assert laptop.json("teleport", "send")["left_behind"] == [
        {"path": "a", "reason": "ignored here"}
    ]
    laptop.teleport("send", "--include", "a")
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()


@pytest.fixture
def annex(laptop):
    need("git-annex")
    laptop.sh(
        "git annex init -q; echo 1 >data; echo 2 >same; git annex add -q data same;"
        "git annex unlock -q data; git commit -qm data; git push -q origin main"
    )
    yield laptop
    laptop.sh("chmod -R u+w .git/annex")


def test_an_ordinary_edit_beside_annexed_files_needs_no_note(annex, desktop):
    annex.sh("echo edit >>a")
    assert notes(annex) == ""
    desktop.teleport("resume")
    assert desktop.read("a") == "a\nedit\n"


def test_annexed_content_that_is_new_is_named(annex):
    annex.sh(
        "echo 3 >committed; git annex add -q committed; git commit -qm new;"
        "echo 4 >d/staged; git annex add -q d/staged; echo edit >>data"
    )
    said = notes(annex)
    assert said.startswith("git-annex content stays behind")
    assert "'committed', 'd/staged';" in said


@pytest.mark.parametrize("there", [":", "git annex init -q; git config annex.largefiles anything"])
def test_an_edit_to_an_annexed_file_travels_and_comes_back(annex, desktop, there):
    annex.sh("git config annex.largefiles anything; echo edit >>data; echo new >fresh")
    assert notes(annex) == ""
    desktop.sh(f"git pull -q; {there}; git teleport resume")
    assert (desktop.read("data"), desktop.read("fresh")) == ("1\nedit\n", "new\n")
    desktop.sh("echo more >>data; git teleport send")
    annex.teleport("resume")
    assert annex.read("data") == "1\nedit\nmore\n"
    assert annex.git("status", "-s") == "M data\n?? fresh"
    annex.teleport("undo")
    assert annex.read("data") == "1\nedit\n"
    desktop.sh("chmod -R u+w .git")
