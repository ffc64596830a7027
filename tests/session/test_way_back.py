"""Work goes back through the store that it came from."""

import pytest

from tests.support.repos import Repo

pytestmark = pytest.mark.slow

LOCAL = "on this machine only"


@pytest.fixture
def shared(laptop, tmp_path):
    laptop.make_wip()
    laptop.teleport("send", "--store", tmp_path / "synced")
    return tmp_path / "synced"


@pytest.mark.parametrize("verb", [["send"], ["watch", "--once"]])
@pytest.mark.parametrize("place", [[], ["--into=../new"], ["--worktree", "--into=../new"]])
def test_a_plain_send_goes_back(laptop, desktop, shared, place, verb):
    assert (
        f"now sends to {shared}" in desktop.teleport("resume", "--store=../synced", *place).stdout
    )
    there = Repo(shared.with_name("new")) if place else desktop
    there.write("more", "more")
    assert LOCAL not in there.teleport(*verb, cwd="d").stderr
    laptop.teleport("resume", "--store", shared)
    assert laptop.read("more") == "more"


def test_a_store_from_the_environment_is_remembered(desktop, shared):
    desktop.teleport("resume", env={"GIT_TELEPORT_STORE": str(shared)})
    assert desktop.json("teleport", "send")["store"] == str(shared)


def test_a_dry_run_or_a_refusal_remembers_nothing(desktop, shared):
    before = desktop.read(".git/config")
    desktop.teleport("resume", "-n", "--store", shared)
    desktop.write("a", "in the way")
    assert desktop.error("teleport", "resume", "--store", shared)["code"] == "dirty"
    assert desktop.read(".git/config") == before


def test_a_configured_store_wins_and_the_first_send_says_so(desktop, shared, tmp_path):
    desktop.git("config", "teleport.store", tmp_path / "usual")
    desktop.teleport("resume", "--store", shared)
    first, second = (desktop.json("teleport", "send") for _ in range(2))
    assert first["store"] == str(tmp_path / "usual")
    assert f"add --store {shared} to send it back there" in first["notes"][-1]
    assert second["notes"] == []
    desktop.teleport("resume", second["id"])
    assert "resumedFrom" not in desktop.read(".git/config")


@pytest.mark.parametrize("store", ["remote:vault", "../synced"])
def test_what_came_encrypted_goes_back_encrypted(laptop, desktop, origin, tmp_path, store):
    there = Repo(tmp_path / "new")
    for repo in (laptop, desktop, there):
        repo.env = {"GIT_TELEPORT_KEY_FILE": str(tmp_path / "key")}
    desktop.git("remote", "add", "vault", origin)
    laptop.teleport("key", "create")
    laptop.make_wip()
    encrypting = ("-c", "teleport.encrypt=true", "teleport")
    senders = store.replace("vault", "origin")
    laptop.git(*encrypting, "send", "--store", senders)
    desktop.git(*encrypting, "resume", "--store", store, "--into", there.path)
    there.write("more", "more")
    there.teleport("send", "-m", "a private title")
    stored = (path.read_bytes() for path in tmp_path.glob("synced/**/*") if path.is_file())
    assert not any(b"private title" in content for content in stored)
    laptop.git(*encrypting, "resume", "--store", senders)
    assert laptop.read("more") == "more"


def test_a_locked_config_does_not_stop_the_work(laptop, desktop, shared):
    desktop.git("config", "branch.main.remote", "origin")
    desktop.write(".git/config.lock", "")
    assert "could not be remembered" in desktop.teleport("resume", "--store", shared).stdout
    assert desktop.state() == laptop.state()


@pytest.mark.parametrize(
    "command", [("teleport", "send"), ("teleport", "watch", "--once"), ("seed", "upload")]
)
def test_every_send_to_the_default_store_says_that_it_is_local(laptop, command):
    for content in "12":
        laptop.write("a", content)
        assert LOCAL in laptop.run("git", *command).stderr
