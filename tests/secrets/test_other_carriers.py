"""Secrets in a seed that was made earlier, and in the files of a paused operation."""

import pytest

from tests.secrets.samples import TOKEN
from tests.secrets.test_commits import add_and_remove
from tests.support.keys import use_new_key
from tests.support.repos import Repo


@pytest.mark.slow
@pytest.mark.parametrize("cwd", [".", ".."])
@pytest.mark.parametrize(
    "make", ["git seed create --scope head ../x", "git bundle create -q ../x main"]
)
def test_the_commits_in_an_uploaded_file_are_searched(laptop, make, cwd):
    commit = add_and_remove(laptop)
    laptop.sh(make)
    file = laptop.path.parent / "x"
    error = laptop.error("seed", "upload", file, cwd=cwd)
    assert error["code"] == "secret_found" and commit[:12] in error["hint"]
    assert laptop.json("seed", "upload", "--include", "fixture", file, cwd=cwd)["file_id"]


@pytest.mark.parametrize("options", ["--scope all", "--scope squashed", "--since origin/main"])
def test_what_is_pushed_or_was_included_may_be_uploaded(laptop, options):
    laptop.sh(f"echo {TOKEN} >fixture; git add .; git commit -qm fixture; git push -q")
    laptop.sh("git commit -q --allow-empty -m next; echo PASSWORD=x >.env")
    laptop.sh(f"git seed create --include .env {options} ../x")
    before = laptop.private_state()
    assert laptop.json("seed", "upload", "../x")["file_id"]
    assert laptop.private_state() == before


def test_a_submodule_in_an_uploaded_file_is_searched(laptop, tmp_path):
    Repo.init(tmp_path / "lib").with_history()
    laptop.git("submodule", "add", "-q", tmp_path / "lib", "lib")
    add_and_remove(Repo(laptop.path / "lib"))
    laptop.seed("create", "../x")
    assert "lib/fixture:2" in laptop.seed("upload", "../x", check=False).stderr


def test_a_thin_file_goes_unsearched_only_to_an_encrypted_store(laptop, tmp_path, monkeypatch):
    add_and_remove(laptop)
    laptop.seed("create", "--since", "origin/main", "../x")
    assert laptop.error("seed", "upload", "x", cwd="..")["code"] == "missing_base"
    use_new_key(tmp_path, monkeypatch)
    laptop.git("config", "--global", "teleport.encrypt", "true")
    assert laptop.json("seed", "upload", "x", cwd="..")["file_id"]


def pause_an_am(repo, first, second):
    repo.sh(
        f"git switch -qc mails; echo {first} >>b; git commit -qam 1; echo {second} >c; git add c;"
        "git commit -qm 2; git format-patch -2 --stdout >../mails; git switch -q main;"
        "git branch -D mails; echo other >>b; git commit -qam other; ! git am ../mails"
    )


def test_a_patch_that_waits_in_a_paused_am_is_searched(laptop):
    pause_an_am(laptop, "plain", TOKEN)
    error = laptop.error("teleport", "send")
    assert error["code"] == "secret_found" and "rebase-apply/0002" in error["details"][0]


def test_a_patch_may_quote_what_is_committed(laptop):
    laptop.sh(f"echo {TOKEN} >>b; git commit -qam fixture; git push -q")
    pause_an_am(laptop, "plain", "plain")
    assert "a paused am" in laptop.teleport("send").stdout


def test_the_message_of_a_paused_merge_is_searched(laptop):
    side = laptop.git("commit-tree", "-p", "HEAD", "-m", "side", "HEAD^{tree}")
    laptop.git("merge", "--no-commit", "--no-ff", "-m", f"use {TOKEN}", side)
    assert laptop.error("teleport", "send")["code"] == "secret_found"
