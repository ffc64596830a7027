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


@pytest.fixture
def sends_at(laptop, store):
    """Poll at a given time, and say whether that sent anything."""
    watcher = watch.Watcher(Checkout.at(laptop.path), store, capture, watch.Schedule(10))
    return lambda now: bool(watcher.poll(lambda: now))


def test_it_sends_at_once_and_then_only_settled_changes(laptop, sends_at):
    assert sends_at(0)
    assert not sends_at(1000)
    laptop.write("a", "one")
    assert not sends_at(1001)
    laptop.write("a", "longer")
    assert [sends_at(now) for now in (1009, 1018, 1019, 1030)] == [False, False, True, False]
    laptop.write("a", "longer")  # saved again, unchanged
    assert [sends_at(now) for now in (1040, 1060)] == [False, False]
    for number, script in enumerate(["git add a", "git commit -qm x", "git switch -qc other"]):
        laptop.sh(script)
        assert [sends_at(now + 20 * number) for now in (1070, 1080)] == [False, True]


def test_work_that_never_rests_is_sent_anyway(laptop, sends_at):
    assert sends_at(0)
    sent = []
    for now in range(5, 135, 5):
        laptop.write("log", "x" * now)
        sent += [now] * sends_at(now)
    assert sent == [125]


def test_a_failed_send_is_tried_again(store, sends_at):
    store.root.write_text("in the way")
    with pytest.raises(OSError):
        sends_at(0)
    store.root.unlink()
    assert [sends_at(now) for now in (1, 15)] == [False, True]


def test_work_whose_session_has_gone_is_sent_again(store, sends_at):
    assert sends_at(0)
    store.delete_session(next(store.sessions()).id)
    assert sends_at(1000)


def test_an_edit_in_a_submodule_counts(laptop, origin, sends_at):
    laptop.git("submodule", "add", "-q", origin, "inner")
    laptop.commit()
    assert sends_at(0)
    laptop.write("inner/a", "edited")
    assert [sends_at(now) for now in (1, 11, 30, 50)] == [False, True, False, False]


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
