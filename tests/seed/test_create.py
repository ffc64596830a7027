import os
import signal
import subprocess
import time

import pytest

from tests.support.repos import Repo
from tests.support.seeds import everything_in, header_of


def test_the_receipt_says_what_moved_what_stayed_and_what_comes_next(laptop):
    laptop.sh("git commit -q --allow-empty -m unpushed; echo S=1 >.env")
    laptop.make_wip()
    lines = laptop.seed("create", "../../x.seed", cwd="d").stdout.splitlines()
    assert lines[0].startswith("Wrote ../../x.seed from main (") and lines[0].endswith("scope all)")
    assert lines[1:] == [
        "  1 commit, 1 staged, 1 modified, 1 untracked",
        "  left behind: ../.env (looks like a credential; add --include ../.env to send it)",
        "Restore with: git seed restore ../../x.seed DIR",
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_the_ladder_takes_the_widest_scope_that_fits(repo, tmp_path, packed):
    repo.write("old", os.urandom(100_000))
    repo.sh(
        "git add old; git commit -qm old; git rm -q old; git commit -qm gone; git switch -qc big"
    )
    repo.write("big", os.urandom(200_000))
    repo.sh(f"git add big; git commit -qm big; git switch -q main; {'git gc -q' if packed else ''}")
    for limit, scope in [("50k", "squashed"), ("150k", "head"), ("1m", "all"), ("50k", "squashed")]:
        made = repo.json("seed", "create", "--max-size", limit, tmp_path / "x.seed")
        assert (made["scope"], made["has_wip"]) == (scope, False)
        assert made["bundle_size_bytes"] == (tmp_path / "x.seed").stat().st_size
    repo.git("config", "seed.maxSize", "150k")
    assert repo.json("seed", "create", "-n", "unwritten")["scope"] == "head"
    assert not (repo.path / "unwritten").exists()


def test_too_large_names_the_biggest_files(repo, tmp_path):
    repo.write("d/data", os.urandom(100_000))
    error = repo.error("seed", "create", "--max-size=50k", tmp_path / "x.seed")
    assert (error["code"], error["details"][0]) == ("too_large", "d/data (97.7 KiB)")
    assert not (tmp_path / "x.seed").exists()
    assert not repo.git("for-each-ref", "refs/seed")


def test_only_a_repository_with_nothing_in_it_is_empty(tmp_path):
    empty = Repo.init(tmp_path / "empty")
    assert empty.error("seed", "create", "../x.seed")["code"] == "empty_repo"
    empty.write("first", "")
    assert empty.json("seed", "create", "../x.seed")["has_wip"]


def test_the_same_state_gives_the_same_commits(repo, tmp_path):
    repo.make_wip()
    repo.seed("create", tmp_path / "1.seed")
    other = {
        "GIT_AUTHOR_NAME": "Other",
        "GIT_COMMITTER_DATE": "2001-01-01T00:00Z",
        "TZ": "Asia/Tokyo",
    }
    repo.seed("create", tmp_path / "2.seed", env=other)
    assert header_of(tmp_path / "1.seed") == header_of(tmp_path / "2.seed")


def test_only_the_work_leaves(laptop, tmp_path):
    laptop.sh(
        "echo MARKER >s; git stash -qu; git notes add -m MARKER; git config some.key MARKER;"
        "(seq 900; echo MARKER) >f; git add f; git commit -qm f; seq 900 >f; git commit -qa --amend -m f;"
        "git worktree add -q --detach ../other; git -C ../other commit -q --allow-empty -m MARKER;"
        "git update-ref refs/other/x $(git commit-tree -m MARKER HEAD^{tree});"
        "git remote set-url origin 'https://MARKER:MARKER@example.com/r.git?token=MARKER';"
        "echo '*.log' >.gitignore; echo MARKER >x.log; git gc -q"
    )
    laptop.seed("create", tmp_path / "x.seed")
    assert "MARKER" not in everything_in(tmp_path / "x.seed")


def test_no_hook_fires(laptop, desktop, tmp_path):
    for repo in (laptop, desktop):
        for name in ("reference-transaction", "post-index-change", "post-checkout", "monitor"):
            repo.write(f".git/hooks/{name}", f"#!/bin/sh\necho {name} >>{tmp_path}/fired\n")
            (repo.path / ".git/hooks" / name).chmod(0o755)
        repo.git("config", "core.fsmonitor", ".git/hooks/monitor")
        repo.git("config", "hook.a=b.event", "reference-transaction")
        repo.git("config", "hook.a=b.command", ".git/hooks/monitor")
    laptop.write("a", "edited")
    laptop.teleport("send")
    desktop.teleport("resume")
    desktop.teleport("undo")
    assert not (tmp_path / "fired").exists()


def test_stock_git_clones_a_seed_and_applies_its_stash(repo, tmp_path):
    repo.make_wip()
    repo.sh("rm b; git tag -am v1 v1")
    repo.seed("create", tmp_path / "x.seed")
    stock = Repo.clone(tmp_path / "x.seed", tmp_path / "stock")
    stock.sh("git fetch -q ../x.seed refs/seed/stash; git stash apply -q --index FETCH_HEAD")
    assert stock.state() == repo.state()
    assert stock.git("tag") == "v1"


def test_a_thin_seed_needs_its_base(laptop, desktop, tmp_path):
    laptop.make_wip()
    laptop.seed("create", "--since", "origin/main", tmp_path / "x.seed")
    assert laptop.error("seed", "restore", "../x.seed", "../new")["code"] == "missing_base"
    assert sorted(os.listdir(tmp_path)) == ["desktop", "home", "laptop", "origin.git", "x.seed"]
    desktop.seed("restore", "../x.seed")
    assert desktop.state() == laptop.state()
    assert laptop.error("seed", "create", "--since=-x", "../y")["code"] == "bad_revision"


def test_a_seed_goes_through_a_pipe(repo, tmp_path):
    repo.make_wip()
    repo.sh(f"set -o pipefail; git seed create - | git seed restore - {tmp_path}/new")
    assert Repo(tmp_path / "new").state() == repo.state()


def test_a_seed_neither_holds_itself_nor_replaces_another_file(repo):
    repo.seed("create", "x.seed")
    assert not repo.json("seed", "create", "x.seed")["has_wip"]
    assert repo.error("seed", "create", "a")["code"] == "exists"
    assert repo.read("a") == "a\n"


def stalled_build(repo):
    """A build that holds refs/seed/* because nobody reads its output."""
    repo.write("large", os.urandom(500_000))
    build = subprocess.Popen(["git-seed", "create", "-"], cwd=repo.path, stdout=subprocess.PIPE)
    assert build.stdout.read(2) == b"# "
    assert repo.git("for-each-ref", "--format=%(refname)", "refs/seed").split() == [
        "refs/seed/meta",
        "refs/seed/stash",
    ]
    return build


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_removes_its_refs(repo, number):
    with stalled_build(repo) as build:
        build.send_signal(number)
        build.stdout.read()
    assert build.returncode == 128 + number
    assert not repo.git("for-each-ref", "refs/seed")


@pytest.mark.parametrize("command", [("clean",), ("create", "/dev/null")])
def test_refs_left_by_a_kill_are_swept(repo, command):
    with stalled_build(repo) as build:
        build.kill()
    repo.sh("git pack-refs --all; mkdir -p .git/refs/seed; touch .git/refs/seed/meta.lock")
    repo.seed(*command)
    assert not repo.git("for-each-ref", "refs/seed")


def test_builds_in_two_work_trees_do_not_mix(repo, tmp_path):
    repo.git("worktree", "add", "-b", "other", tmp_path / "other")
    other = Repo(tmp_path / "other")
    other.make_wip()
    with stalled_build(repo) as first:
        second = subprocess.Popen(["git-seed", "create", "-q", "../2.seed"], cwd=other.path)
        time.sleep(0.3)
        (tmp_path / "1.seed").write_bytes(b"# " + first.stdout.read())
    assert second.wait() == first.returncode == 0
    for number, source in enumerate([repo, other], 1):
        other.seed("restore", f"../{number}.seed", f"../{number}")
        assert Repo(tmp_path / str(number)).state() == source.state()
