import os

import pytest

from tests.support.repos import Repo


@pytest.mark.parametrize(
    "script",
    [
        "git bundle create -q ../x.seed --all",
        "git bundle create -q ../x.seed main",
        "git worktree add -q --detach ../w; git bundle create -q ../x.seed --all",
        "echo 1 >>a; git add a; echo 2 >>a; git update-ref refs/seed/stash $(git stash create);"
        "git bundle create -q ../x.seed --all",
        "echo 1 >>a; echo u >d/u; git stash -qu; git update-ref refs/seed/stash stash; git stash pop -q;"
        "git bundle create -q ../x.seed HEAD main refs/seed/stash",
    ],
)
def test_a_plain_bundle_is_restored(laptop, tmp_path, script):
    laptop.sh(script)
    laptop.seed("verify", "../x.seed")
    assert laptop.json("seed", "show", "../x.seed")["scope"] is None
    laptop.seed("restore", "../x.seed", "../new")
    assert Repo(tmp_path / "new").state() == laptop.state()


def test_a_plain_bundle_of_only_a_root_is_restored(laptop, tmp_path):
    laptop.sh("git update-ref refs/seed/root $(git commit-tree -m root HEAD^{tree})")
    laptop.git("bundle", "create", "../x.seed", "refs/seed/root")
    assert laptop.json("seed", "restore", "../x.seed", "../new")["scope"] == "squashed"
    assert Repo(tmp_path / "new").files() == laptop.files()


def test_a_new_directory_gets_the_senders_refs_and_remotes(laptop, tmp_path):
    laptop.sh(
        "git branch other HEAD~; git tag -am v1 v1; git remote add fork git@example.com:me/r.git"
    )
    laptop.seed("create", "../x.seed")
    (tmp_path / "empty").mkdir()
    Repo(tmp_path / "empty").seed("restore", "../x.seed", ".")
    view = "git for-each-ref; git remote -v; git status -sb; ls -A"
    assert Repo(tmp_path / "empty").sh(view) == laptop.sh(view)


def test_an_existing_checkouts_other_refs_are_never_moved(laptop, desktop):
    laptop.sh(
        "git branch both; git branch new; git branch clash/x; git tag v1; git seed create -q ../x.seed"
    )
    desktop.sh("git branch both HEAD~; git branch clash HEAD~; git tag v1 HEAD~")
    before = desktop.git("rev-parse", "both", "clash", "v1")
    desktop.seed("restore", "../x.seed")
    assert desktop.git("rev-parse", "both", "clash", "v1") == before
    assert desktop.git("rev-parse", "new") == laptop.git("rev-parse", "new")


def test_a_squashed_seed_leaves_a_full_clone_full(laptop, desktop):
    laptop.make_wip()
    laptop.seed("create", "--scope=squashed", "../x.seed")
    desktop.seed("restore", "../x.seed")
    assert desktop.state() == laptop.state()
    assert desktop.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_directory_with_files_in_it_is_left_alone(laptop, tmp_path):
    laptop.sh("git seed create -q ../x.seed; mkdir ../used; echo mine >../used/a")
    assert laptop.error("seed", "restore", "../x.seed", "../used")["code"] == "dirty"
    assert os.listdir(tmp_path / "used") == ["a"]


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (None, "not_found", "there is no file"),
        (b"", "bad_seed", "not a seed"),
        (b"# v2 git bundle\r\n", "bad_seed", "line ends were converted"),
        (b"# v3 git bundle\n@filter=blob:none\n\n", "bad_seed", "not supported"),
    ],
)
def test_what_is_not_a_seed_gets_a_cause(tmp_path, content, code, cause):
    if content is not None:
        (tmp_path / "x").write_bytes(content)
    error = Repo(tmp_path).error("seed", "restore", "x", "new")
    assert error["code"] == code and cause in error["message"] and error["hint"]


def test_show_needs_neither_a_repository_nor_the_base(laptop, tmp_path):
    laptop.make_wip()
    laptop.seed("create", "--since=HEAD", "../x.seed")
    shown = Repo(tmp_path).json("seed", "show", "x.seed")
    assert (shown["branch"], shown["has_wip"], shown["counts"]["staged"]) == ("main", True, 1)
    assert shown["prerequisites"] == [laptop.git("rev-parse", "HEAD")]
    assert Repo(tmp_path).error("seed", "verify", "x.seed")["code"] == "missing_base"
    assert laptop.json("seed", "verify", "../x.seed")["ok"]


def test_upload_and_download(laptop, tmp_path):
    laptop.make_wip()
    file_id = laptop.json("seed", "upload")["file_id"]
    laptop.seed("download", file_id, "../x.seed")
    again = laptop.json("seed", "upload", "../x.seed")
    assert (again["file_id"], again["uploaded_bytes"], again["has_wip"]) == (file_id, 0, True)
    laptop.seed("restore", "../x.seed", "../new")
    assert Repo(tmp_path / "new").state() == laptop.state()
    (tmp_path / "cut.seed").write_bytes((tmp_path / "x.seed").read_bytes()[:-1])
    assert laptop.error("seed", "upload", "../cut.seed")["code"] == "bad_seed"
    laptop.teleport("rm", file_id)
    assert laptop.error("seed", "download", file_id, "../y.seed")["code"] == "not_found"
    assert not (tmp_path / "y.seed").exists()
