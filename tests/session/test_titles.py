import json
import random
import subprocess
import sys
import threading

import pytest

from git_teleport import keychain
from git_teleport.repo.config import Config
from git_teleport.session.titles import describe, slugify
from tests.support.model_server import Model, ModelServer, message

OFFLINE = ("Fix the retry", "fix-the-retry")
GOOD = json.dumps({"title": "Repair retries", "branch": "Repair..retries.lock"})


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"message": "Don't  panic\n", "prompt_or_command": "x"}, ("Don't panic", "dont-panic")),
        ({"message": "🎉", "branch": "fix/retry"}, ("🎉", "fix-retry")),
        ({"message": "Café crème"}, ("Café crème", "cafe-creme")),
        ({"message": "Новый файл"}, ("Новый файл", "новый-файл")),
        ({"message": "हिन्दी में"}, ("हिन्दी में", "हिन्दी-में")),
        ({"message": "修复重试。"}, ("修复重试。", "修复重试")),
        ({"prompt_or_command": "\ufeff\r\n# Add tests\r\nAll"}, ("Add tests", "add-tests")),
        ({"prompt_or_command": "pytest -x\x1b"}, ("pytest -x\\x1b", "pytest-x")),
        ({"prompt_or_command": "word " * 99}, ("word " * 13 + "word...", "word-" * 7 + "word")),
        ({"branch": "refs/heads/fix-retry", "paths": ["a"]}, ("fix-retry", "fix-retry")),
        ({"branch": "main", "paths": ["d/a", "b", "c"]}, ("Changes to a, b and 1 more", "a-b")),
        ({"branch": "main"}, ("Work on main", "main")),
        ({}, ("Work on HEAD", "work")),
    ],
)
def test_offline_names(given, name):
    assert describe(Config(b""), **given) == name


def test_any_text_gives_a_branch(repo):
    chance, slugs = random.Random(1), set()
    for _ in range(300):
        top = chance.choice([0x80, 0x1000, 0x10000, 0x30000])
        text = "".join(chr(chance.randrange(top)) for _ in range(chance.randrange(120)))
        slugs.add(slug := describe(Config(b""), prompt_or_command=text).slug)
        assert slugify(slug)
        assert slug.isprintable()
    updates = "".join(f"create refs/heads/teleport/{slug} HEAD\n" for slug in slugs)
    repo.git("update-ref", "--stdin", input=updates)
    assert len(repo.git("branch", "--list", "teleport/*").split("\n")) == len(slugs)


def test_offline_naming_imports_nothing_heavy():
    script = (
        "import sys; from git_teleport.session.titles import *; describe(Config(b''), branch='b');"
        "assert not {'requests', 'keyring', 'pygit2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TELEPORT_TITLE_KEY", "dummy")
    with ModelServer(Model(tmp_path / "model")) as server:
        yield server


def ask(server, timeout=30, **given):
    settings = {"titlemodel": "small", "titleurl": server.url, "titletimeout": timeout}
    config = Config("".join(f"teleport.{k}\n{v}\0" for k, v in settings.items()).encode())
    return describe(config, **{"prompt_or_command": "Fix the retry", "paths": ["a.py"]} | given)


def test_model_names_the_work(server):
    blocks = [{"type": "thinking", "thinking": ""}, {"type": "text", "text": GOOD}]
    server.model.will({"status": 200, "body": message(blocks)})
    assert ask(server) == ("Repair retries", "repair-retries-lock")
    [request] = server.model.requests()
    assert request["headers"]["x-api-key"] == "dummy"
    assert request["body"]["output_config"]["format"]["type"] == "json_schema"
    assert json.loads(request["body"]["messages"][0]["content"]) == {
        "task": "Fix the retry",
        "branch": "",
        "changed_paths": ["a.py"],
    }


@pytest.mark.parametrize(
    "reply",
    [
        "not json",
        '{"title": "t", "branch": "..."}',
        '{"title": 1, "branch": "b"}',
        json.dumps({"title": "t" * 100_000, "branch": "b"}),
        {"status": 500},
        {"status": 307, "headers": {"Location": "/v1/messages"}},
        {"status": 200, "body": message([{"type": "text", "text": GOOD}], None, "refusal")},
    ],
    ids=range(7),
)
def test_any_failure_falls_back(server, reply):
    server.model.will(reply, GOOD)
    assert ask(server) == OFFLINE
    assert len(server.model.requests()) == 1


def test_delay_falls_back(server, monkeypatch):
    monkeypatch.delenv("GIT_TELEPORT_TITLE_KEY")
    unlocked = threading.Event()
    monkeypatch.setattr(keychain, "get", lambda name: unlocked.wait() and None)
    assert ask(server, timeout=0.05) == OFFLINE
    unlocked.set()


def test_key_comes_from_the_keyring_and_goes_only_where_it_belongs(server, monkeypatch):
    monkeypatch.delenv("GIT_TELEPORT_TITLE_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-another-host")
    monkeypatch.setattr(keychain, "get", {"title-model": "stored"}.get)
    ask(server)
    assert [request["headers"]["x-api-key"] for request in server.model.requests()] == ["stored"]


def test_model_sees_no_message_and_no_secret(server):
    assert ask(server, message="Mine").title == "Mine"
    name = ask(server, prompt_or_command="deploy --token ghp_" + "a1B2c3" * 6)
    assert "a1b2c3" not in str(name).lower()
    assert "a1B2c3" not in json.dumps(server.model.requests())
