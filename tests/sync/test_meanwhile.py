"""The user switches branches while a sync waits for its store."""

import pytest

from git_teleport.session.lines.examination import Examination
from git_teleport.stores.directory import DirectoryStore
from tests.sync.conftest import branch, sync


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs a script once, after the store's next call of that method. Gives the state it left."""

    def finished(examination):
        """Git has answered, but the files that it names are still to be read."""
        assert examination.branches and examination.unpushed is not None
        status = examination._status.result()
        examination._status.result = lambda: status
        return examination

    def arrange(method, repo, script):
        usual, states = getattr(DirectoryStore, method), []

        def slow(*arguments):
            answer = usual(*arguments)
            if not states:
                repo.sh(script)
                states.append(repo.state())
            return answer

        monkeypatch.setattr(DirectoryStore, method, slow)
        monkeypatch.setattr(Examination, "__enter__", finished)
        return states

    return arrange


@pytest.fixture
def on_topic(two):
    laptop, desktop = two
    branch(laptop, "topic")
    sync(laptop), sync(desktop)
    for repo in two:
        repo.git("switch", "-q", "topic")
    return two


@pytest.mark.parametrize("switch", ["main", "-c other", "--detach"])
@pytest.mark.parametrize("method", ["news", "session"])
@pytest.mark.slow
def test_it_does_not_switch_back(on_topic, meanwhile, method, switch):
    laptop, desktop = on_topic
    laptop.sh("git commit -q --allow-empty -m more; echo edit >>a")
    sync(laptop)
    states = meanwhile(method, desktop, f"git switch -q {switch}")
    assert sync(desktop) == {"topic": "switched"}
    assert [desktop.state()] == states
    sync(desktop)
    assert desktop.git("rev-parse", "topic") == laptop.git("rev-parse", "topic")


def test_it_does_not_send_one_branch_in_anothers_name(on_topic, meanwhile):
    laptop, desktop = on_topic
    laptop.git("commit", "-q", "--allow-empty", "-m", "more")
    meanwhile("news", laptop, "git switch -q main; echo new >new")
    assert sync(laptop) == {"topic": "switched"}
    assert sync(laptop) == {"main": "sent", "topic": "sent"}
    sync(desktop)
    assert desktop.git("rev-parse", "topic") == laptop.git("rev-parse", "topic")


def test_it_moves_no_branch_that_has_just_been_checked_out(two, meanwhile):
    laptop, desktop = two
    branch(laptop, "topic")
    sync(laptop), sync(desktop)
    branch(laptop, "topic"), branch(desktop, "own")
    sync(laptop)
    meanwhile("publish_all", desktop, "git switch -q topic")
    assert sync(desktop) == {"own": "sent", "topic": "branch_in_use"}
    assert desktop.git("status", "--porcelain") == ""
    assert sync(desktop) == {"topic": "took"}
