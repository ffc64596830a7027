import subprocess

import pytest

from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import capture
from git_teleport.session import watch
from git_teleport.session.send import Sending, send
from git_teleport.stores.directory import DirectoryStore


@pytest.fixture
def store(tmp_path):
    return DirectoryStore(tmp_path / "store")


def test_only_its_own_sessions_are_pruned(laptop, desktop, store):
    here = Checkout.at(laptop.path)
    by_hand = send(capture(here), store, Sending()).session
    theirs = watch.send_if_changed(capture(Checkout.at(desktop.path)), store).session
    own = []
    for number in range(4):
        laptop.write("a", str(number))
        own.insert(0, watch.send_if_changed(capture(here), store).session)
    watch.prune(here, store, 2)
    assert list(store.sessions()) == [*own[:2], theirs, by_hand]


def test_the_command_outlasts_a_refusal_and_runs_alone(laptop, desktop):
    command = ["git-teleport", "watch", "--settle", "0.2", "--keep", "1"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=laptop.path, **output) as watching:
        try:
            assert any("Sent" in line for line in watching.stdout)
            assert laptop.error("teleport", "watch", "--once")["code"] == "already_watched"
            laptop.write("notes", "ghp_" + "Zq8rT2mK9xW4vB7nL1cY6hJ3sD5fG0pAe2Uo")
            assert any("live secret" in line for line in watching.stdout)
            laptop.write("notes", "harmless")
            assert any("Sent" in line for line in watching.stdout)
        finally:
            watching.terminate()
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
    assert desktop.json("teleport", "watch", "--once") == {"id": None}  # no echo
