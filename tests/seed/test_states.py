"""Every kind of working state and of repository, through both pairs of commands."""

import pytest

from tests.seed.states import COMMIT, FORK, RESOLVE, STATES, WIP
from tests.support.repos import Repo


def prepare(repo, name):
    state = STATES[name]
    if state.needs and repo.run("git", *state.needs.split(), check=False).returncode:
        pytest.skip(f"needs 'git {state.needs}'")
    repo.sh(state.script)
    return state


def through_a_seed(source, tmp_path, *options):
    before = source.private_state()
    source.seed("create", *options, tmp_path / "x.seed")
    assert source.private_state() == before
    Repo(tmp_path).seed("restore", "x.seed", "restored")
    arrived = Repo(tmp_path / "restored")
    assert arrived.state() == source.state()
    arrived.git("fsck", "--connectivity-only")
    return arrived


@pytest.mark.parametrize("name", STATES)
def test_a_seed_recreates_it_in_a_new_directory(laptop, tmp_path, name):
    state = prepare(laptop, name)
    through_a_seed(laptop, tmp_path).sh(state.afterwards)


@pytest.mark.parametrize("name", STATES)
@pytest.mark.slow
def test_it_resumes_in_another_clone_and_can_be_undone(laptop, desktop, name):
    state = prepare(laptop, name)
    before, branches = desktop.state(), desktop.git("branch", "-vv")
    laptop.teleport("send")
    if desktop.json("teleport", "resume")["changed"]:
        assert desktop.state() == laptop.state()
        desktop.teleport("undo")
        assert (desktop.state(), desktop.git("branch", "-vv")) == (before, branches)
        desktop.teleport("undo")
    assert desktop.state() == laptop.state()
    desktop.sh(state.afterwards)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["merge", "rebase", "cherry-picks", "staged, modified and untracked"]
)
def test_a_squashed_seed_keeps_the_true_commit_and_the_operation(laptop, tmp_path, name):
    state = prepare(laptop, name)
    through_a_seed(laptop, tmp_path, "--scope=squashed").sh(state.afterwards)


@pytest.mark.parametrize("name", ["merge", "rebase", "rebase with exec", "cherry-picks"])
@pytest.mark.slow
def test_an_operation_finished_elsewhere_comes_back(laptop, desktop, name):
    state = prepare(laptop, name)
    laptop.teleport("send")
    desktop.teleport("resume")
    desktop.sh(state.afterwards)
    desktop.teleport("send")
    paused = laptop.state()
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()
    laptop.teleport("undo")
    assert laptop.state() == paused


CLONE = "git clone -q file://$PWD/origin.git"
KINDS = {
    "linked work tree": f"{CLONE} main; git -C main worktree add -q -b w ../it; cd it",
    "separate git directory": f"{CLONE} it --separate-git-dir=it.git; cd it",
    "alternates": "git clone -q --shared origin.git it; cd it",
    "shallow": f"{CLONE} it --depth=1; cd it; echo 1 >c; {COMMIT}",
    "blobless": f"{CLONE} it --filter=blob:none; cd it",
    "treeless": f"{CLONE} it --filter=tree:0; cd it; echo 1 >c; {COMMIT}",
    "sparse": f"{CLONE} it; cd it; git sparse-checkout set d; mkdir e; echo out >e/new",
    "sparse index": f"{CLONE} it; cd it; git sparse-checkout set --sparse-index d",
    "sparse and blobless": f"{CLONE} it --filter=blob:none --sparse; cd it; echo 1 >c; {COMMIT}",
    "reftable": f"{CLONE} it --ref-format=reftable; cd it; {FORK} git cherry-pick side~ || :; {RESOLVE}",
    "SHA-256": f"git init -q --object-format=sha256 it; cd it; echo a >a; {COMMIT} git gc -q",
    "no commits": "git init -q it; cd it",
}


def repository_of_kind(kind, origin, tmp_path):
    Repo(origin).git("config", "uploadpack.allowFilter", "true")
    here = Repo(tmp_path)
    if (
        kind == "reftable"
        and here.run("git", "init", "--ref-format=reftable", "r", check=False).returncode
    ):
        pytest.skip("reftable needs git 2.45")
    here.sh(f"{KINDS[kind].rstrip(';')}; {WIP}")
    return Repo(tmp_path / "it")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_seed_of_any_kind_of_repository_needs_no_remote(origin, tmp_path, kind):
    source = repository_of_kind(kind, origin, tmp_path)
    if kind != "alternates":
        origin.rename(tmp_path / "offline")
    through_a_seed(source, tmp_path)
    source.seed("verify", tmp_path / "x.seed")


@pytest.mark.parametrize("options", [(), ("--self-contained",)])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_any_kind_of_repository_goes_there_and_back(origin, tmp_path, kind, options):
    source = repository_of_kind(kind, origin, tmp_path)
    source.teleport("send", *options)
    Repo(tmp_path).teleport("resume", "--into", "there")
    there = Repo(tmp_path / "there")
    assert there.state() == source.state()
    there.sh("git commit -qm staged; echo again >>a; rm untracked")
    there.teleport("send")
    source.teleport("resume")
    assert source.state() == there.state()


def test_a_partial_clone_says_where_it_was_cut(origin, tmp_path):
    source = repository_of_kind("blobless", origin, tmp_path)
    assert "history is cut" in source.seed("create", tmp_path / "x.seed").stdout


def test_a_partial_clone_sends_a_fetched_branch_whose_blobs_it_lacks(
    laptop, origin, desktop, tmp_path
):
    laptop.sh(f"git switch -qc f; echo 1 >f; {COMMIT} echo 2 >f; {COMMIT} git push -q origin f")
    source = repository_of_kind("blobless", origin, tmp_path)
    source.git("switch", "f")
    source.teleport("send")
    desktop.teleport("resume")
    assert desktop.state() == source.state()


def test_edits_outside_the_receivers_sparse_cone_are_not_hidden(laptop, desktop):
    laptop.sh("echo edit >>e/y; echo new >e/new; rm d/x")
    desktop.git("sparse-checkout", "set", "nothing")
    laptop.teleport("send")
    desktop.teleport("resume")
    assert desktop.git("status", "--short") == laptop.git("status", "--short")
    assert desktop.read("e/y") == "y\nedit\n"
