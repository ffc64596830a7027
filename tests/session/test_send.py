import os

import pytest

from tests.support.repos import Repo


@pytest.fixture
def heavy(repo):
    """A history that is worth not sending twice, and no remote."""
    repo.write("large", os.urandom(400_000))
    repo.commit()
    return repo


def stored_files(home):
    return os.listdir(home / ".local/share/git-teleport/store/files")


def test_a_send_is_thin_and_changes_nothing(heavy, laptop, origin):
    laptop.sh(
        "git switch -qc fix; echo 1 >c; git add c; git commit -qm pushed; git push -qu origin fix"
    )
    laptop.make_wip()
    before = laptop.private_state()
    sent = laptop.json("teleport", "send", "-m", "a title")
    assert laptop.private_state() == before
    assert sent["uploaded_bytes"] == sent["bundle_size_bytes"] < 4000
    assert (sent["title"], sent["scope"], sent["has_wip"]) == ("a title", "head", True)
    context = laptop.json("teleport", "show", sent["id"])["session_context"]
    assert [(each["url"], each["revision"]) for each in context["sources"]] == [
        (str(origin), "main")
    ]
    # The feature branch's commits travel, because it may be deleted.
    Repo(origin).sh("git branch -D fix; git gc -q --prune=now")
    laptop.teleport("resume", "--into", "../new")
    assert Repo(laptop.path / "../new").state() == laptop.state()


def test_a_dry_run_stores_nothing(laptop, home):
    laptop.make_wip()
    assert laptop.teleport("send", "-n").stdout.startswith(
        'Would send "Changes to a and untracked" from main'
    )
    assert not (home / ".local").exists()


def test_other_branches_travel_only_when_asked(laptop, desktop):
    laptop.sh("git switch -qc other; git commit -q --allow-empty -m other; git switch -q main")
    for options, branches in [((), ""), (("--scope=all",), "other")]:
        laptop.teleport("send", *options)
        desktop.teleport("resume")
        assert desktop.git("branch", "--list", "other") == branches


def test_history_is_stored_once_and_outlives_the_session_that_brought_it(heavy, home, tmp_path):
    first = heavy.json("teleport", "send")
    heavy.sh("echo 1 >>a; git commit -qam more; echo 2 >>a")
    second = heavy.json("teleport", "send")
    assert first["uploaded_bytes"] > 400_000 > 4000 > second["uploaded_bytes"]
    heavy.teleport("rm", first["id"])
    heavy.teleport("gc")
    heavy.teleport("resume", "--into", tmp_path / "new")
    assert Repo(tmp_path / "new").state() == heavy.state()
    assert heavy.json("teleport", "gc", "--older-than=1d")["deleted"] == []
    assert heavy.json("teleport", "gc", "--older-than=0s")["deleted"] == []  # it is the tip
    heavy.sh(f"git teleport rm {second['id']}; git teleport gc")
    assert stored_files(home) == []


def test_a_base_with_a_dropped_commit_is_not_built_on(heavy, tmp_path):
    dropped = heavy.git("rev-parse", "HEAD")
    heavy.teleport("send")
    heavy.git("commit", "--amend", "-m", "reworded")
    heavy.teleport("send")
    heavy.teleport("resume", "--into", tmp_path / "new")
    assert Repo(tmp_path / "new").run("git", "cat-file", "-e", dropped, check=False).returncode


def test_a_history_over_the_limit_is_squashed_once(heavy, tmp_path):
    heavy.write("large", os.urandom(100_000))
    heavy.sh(
        "git commit -qam smaller; git commit -q --allow-empty -m last; git config seed.maxSize 200k"
    )
    assert heavy.json("teleport", "send")["scope"] == "squashed"
    heavy.make_wip()
    assert heavy.json("teleport", "send")["uploaded_bytes"] < 4000
    heavy.teleport("resume", "--into", tmp_path / "new")
    new = Repo(tmp_path / "new")
    assert new.state() == heavy.state()
    new.sh("git commit -qam done; git fsck; git teleport send")
    heavy.teleport("resume")
    assert heavy.state() == new.state()


def test_a_store_inside_the_work_tree_is_not_sent(repo):
    for _ in range(2):
        assert not repo.json("teleport", "send", "--store", "sessions")["has_wip"]


def test_diff_shows_commits_edits_and_untracked_files(laptop, desktop):
    laptop.sh("echo committed >>b; git commit -qam b; printf '\\0\\r\\n' >d/binary")
    laptop.make_wip()
    session = laptop.json("teleport", "send")["id"]
    before = desktop.private_state(), desktop.git("count-objects", "-v")
    added = [
        line for line in desktop.teleport("diff", session).stdout.split() if line[1:].isalpha()
    ]
    assert {"+staged", "+unstaged", "+committed", "+new"} <= set(added)
    assert "+committed" not in desktop.teleport("diff", "--uncommitted", session).stdout
    assert (
        "1 file changed"
        in desktop.teleport("diff", "--stat", session, "--", "binary", cwd="d").stdout
    )
    assert (desktop.private_state(), desktop.git("count-objects", "-v")) == before
    desktop.sh(f"git teleport diff --binary {session} | git apply")
    assert desktop.files() == laptop.files()


def test_diff_leaves_out_what_was_merged_from_the_remote(laptop, desktop):
    laptop.sh("git switch -qc fix; echo mine >>a; git commit -qam mine")
    desktop.sh("echo upstream >>b; git commit -qam upstream; git push -q")
    laptop.sh("git fetch -q; git merge -q --no-edit origin/main")
    patch = laptop.teleport("diff", laptop.json("teleport", "send")["id"]).stdout
    assert "+mine" in patch and "+upstream" not in patch


def test_a_full_clone_does_not_build_on_a_shallow_clones_base(laptop, origin, tmp_path):
    Repo.clone(origin.as_uri(), tmp_path / "shallow", "--depth=1").teleport(
        "send", "--self-contained"
    )
    laptop.git("remote", "set-url", "origin", origin.as_uri())
    session = laptop.json("teleport", "send", "--self-contained")["id"]
    laptop.teleport("resume", session, "--into", "../new")
    assert Repo(tmp_path / "new").git("rev-list", "--count", "HEAD") == "2"


def test_a_large_file_is_named_and_not_read_for_a_diff(laptop):
    laptop.write("large", b"line\n" * 4_000_000)
    laptop.write("a", "edit\n")
    patch = laptop.teleport("diff", laptop.json("teleport", "send")["id"]).stdout.splitlines()
    assert (patch[0], patch[-1]) == ("Large file large (19.1 MiB) differs", "+edit")
