import pytest

from tests.support.repos import Repo


@pytest.fixture
def nested(laptop, origin, tmp_path):
    """`laptop`, with a published submodule sm that has a submodule of its own."""
    for name in ("inner", "outer"):
        Repo.init(tmp_path / name).sh(f"echo {name} >f; git add f; git commit -qm {name}")
    Repo(tmp_path / "outer").sh("git submodule -q add ../inner deep; git commit -qm deep")
    laptop.sh("git submodule -q add ../outer sm; git submodule -q update --init --recursive")
    laptop.sh("git commit -qm sm; git push -q")
    return laptop


@pytest.fixture
def clone(nested, origin, tmp_path):
    return Repo.clone(origin, tmp_path / "clone", "--recurse-submodules")


def states(repo):
    return [Repo(repo.path / path).state() for path in (".", "sm", "sm/deep")]


def work_in(repo):
    repo.make_wip()
    repo.sh("cd sm; echo c >>f; git commit -qam unpushed; echo e >>f; echo u >deep/untracked")


def test_a_seed_holds_submodules_whole(nested, tmp_path):
    work_in(nested)
    nested.seed("create", "../x.seed")
    for name in ("inner", "outer"):
        (tmp_path / name).rename(tmp_path / f"{name}-offline")
    nested.seed("verify", "../x.seed")
    nested.seed("restore", "../x.seed", "../new")
    new = Repo(tmp_path / "new")
    assert states(new) == states(nested)
    view = "git submodule status --recursive | cut -d'(' -f1"
    assert new.sh(view) == nested.sh(view)


def test_submodules_go_there_and_back_and_are_undone(nested, clone):
    work_in(nested)
    sent, before = states(nested), states(clone)
    nested.teleport("send")
    clone.teleport("resume")
    assert states(clone) == sent
    clone.teleport("undo")
    assert states(clone) == before
    clone.teleport("undo")
    clone.sh("cd sm; git commit -qa --amend -m amended; rm deep/untracked")
    clone.teleport("send")
    nested.teleport("resume")
    assert states(nested) == states(clone)


@pytest.mark.slow
def test_a_submodule_that_the_receiver_lacks_is_checked_out_and_taken_away_again(desktop, nested):
    work_in(nested)
    before = desktop.state()
    nested.teleport("send")
    desktop.teleport("resume", "--dry-run")
    assert not (desktop.path / ".git/modules/sm").exists()
    desktop.teleport("resume")
    assert states(desktop) == states(nested)
    desktop.write("sm/later", "later")
    later = states(desktop)
    desktop.teleport("undo")
    assert desktop.state() == before
    desktop.teleport("undo")
    assert states(desktop) == later


def test_a_dirty_submodule_stops_everything(nested, clone):
    work_in(nested)
    nested.teleport("send")
    clone.write("sm/deep/f", "mine\n")
    before = states(clone)
    error = clone.error("teleport", "resume")
    assert (error["code"], error["details"]) == ("dirty", ["f"])
    assert "submodule 'sm'" in error["message"]
    assert states(clone) == before
    clone.teleport("resume", "--stash")
    assert states(clone) == states(nested)
    assert "mine" in clone.git("stash", "show", "-p", cwd="sm/deep")


def test_commits_on_a_submodules_detached_head_are_not_orphaned(nested, clone):
    session = nested.json("teleport", "send")["id"]
    clone.git("commit", "--allow-empty", "-m", "mine", cwd="sm")
    assert clone.error("teleport", "resume", session)["code"] == "diverged"


@pytest.mark.slow
def test_a_commit_in_a_submodule_is_work_like_any_other(nested, clone):
    def standing(repo):
        return [(row["state"], row["holds"]) for row in repo.json("teleport", "status")["lines"]]

    nested.teleport("send")
    for number in range(2):
        clone.git("commit", "--allow-empty", "-m", f"mine {number}", cwd="sm/deep")
        assert standing(clone)[0][0] == "unsent"
        clone.teleport("send")
        assert standing(nested) == [("behind", "submodule changes")]
        nested.teleport("resume")
        assert states(nested) == states(clone)
        assert standing(nested) == standing(clone) == [("synced", "submodule changes")]


def test_what_stays_behind_in_a_submodule_is_named(nested):
    nested.sh("echo s >sm/.env; echo x >sm/big")
    sent = nested.json("teleport", "send", "--exclude", "sm/big")
    assert [each["path"] for each in sent["left_behind"]] == ["sm/.env", "sm/big"]
    assert nested.json("teleport", "send", "--include", "sm/.env")["left_behind"] == []


def test_a_glob_reaches_into_submodules(nested):
    nested.sh("for d in . d sm sm/deep; do echo n >$d/notes; done")
    left = nested.json("teleport", "send", "--exclude", "*/notes")["left_behind"]
    assert [each["path"] for each in left] == ["d/notes", "sm/deep/notes", "sm/notes"]


@pytest.mark.slow
def test_a_moved_submodule_leaves_the_receivers_old_one_as_it_is(nested, clone):
    nested.sh("git mv sm moved; git teleport send")
    clone.sh("cd sm; git commit -q --allow-empty -m mine; echo staged >f; git add f")
    before = states(clone)
    assert "'sm' is no longer a submodule" in clone.teleport("resume").stdout
    assert Repo(clone.path / "moved").state() == Repo(nested.path / "moved").state()
    assert states(clone)[1:] == before[1:]
    clone.teleport("undo")
    assert states(clone) == before


def test_diff_shows_the_work_in_submodules(nested):
    work_in(nested)
    session = nested.json("teleport", "send")["id"]
    patch = nested.teleport("diff", session).stdout.splitlines()
    assert {"+++ b/sm/f", "+c", "+e", "+++ b/sm/deep/untracked"} <= set(patch)
    assert "+++ b/a" not in nested.teleport("diff", session, "--", "sm").stdout
