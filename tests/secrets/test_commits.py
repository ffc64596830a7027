"""Secrets in commits that no remote has."""

import re

import pytest

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture import verdicts
from git_teleport.seed.capture.capture import capture
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.capture.leaks import BlobSearch
from tests.secrets.samples import CERTIFICATE, OTHER_TOKEN, PASSWORD, PRIVATE_KEY, TOKEN
from tests.support.keys import use_new_key
from tests.support.repos import Repo


def findings(repo, *arguments):
    try:
        refuse_committed_secrets(capture(Checkout.at(repo.path)), *arguments)
    except Refusal as refusal:
        return [each.path.decode() for each in refusal.findings]
    return []


def add_and_remove(repo, name="fixture"):
    repo.write(name, f"\n{TOKEN}\n")
    commit = repo.commit()
    repo.git("rm", "-q", name)
    repo.commit()
    return commit


@pytest.fixture
def searches(monkeypatch):
    """Grows by one for each commit that is read."""
    calls, search = [], BlobSearch.new_leaks

    def counted(self, versions, bases):
        calls.extend([] if "HEAD" in bases else [bases])
        return search(self, versions, bases)

    monkeypatch.setattr(BlobSearch, "new_leaks", counted)
    return calls


@pytest.mark.parametrize(
    "command",
    ["teleport send", "teleport send -n", "teleport send --self-contained", "seed upload"],
)
def test_a_token_that_a_later_commit_removes_still_stops_it(laptop, command):
    commit = add_and_remove(laptop)
    before = laptop.private_state()
    error = laptop.error(*command.split())
    assert error["code"] == "secret_found"
    assert error["details"] == [f"fixture:2 in {commit[:12]}: a GitHub token"]
    assert TOKEN not in str(error)
    assert laptop.private_state() == before
    assert laptop.json("teleport", "list") == []


def test_watch_does_not_send_it(laptop):
    add_and_remove(laptop)
    assert "fixture:2" in laptop.teleport("watch", "--once", check=False).stderr
    assert laptop.json("teleport", "list") == []


def test_an_encrypted_store_takes_it(laptop, tmp_path, monkeypatch):
    add_and_remove(laptop)
    use_new_key(tmp_path, monkeypatch)
    laptop.git("config", "teleport.encrypt", "true")
    assert laptop.json("teleport", "send")["id"]


def test_messages_tags_and_credentials_count(laptop):
    laptop.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    laptop.write("tls.key", "opaque")
    laptop.write("ca.pem", CERTIFICATE)
    laptop.write(".npmrc", "fund=false\n")
    laptop.commit(f"Try it\n\nwith {TOKEN}")
    laptop.git("tag", "-m", OTHER_TOKEN, "v1")
    assert findings(laptop) == ["(message)", ".env", "tls.key", "refs/tags/v1"]


def test_what_a_remote_has_may_be_copied_edited_and_merged(laptop):
    laptop.write("test.key", PRIVATE_KEY)
    laptop.write("fixture", f"{TOKEN}\n")
    laptop.sh("git switch -qc side; git add -A; git commit -qm keys; git push -q origin side")
    laptop.sh("git switch -q main; git merge -q --no-ff side; cp test.key d/copy.key")
    laptop.sh("echo more >>fixture; (echo other; cat fixture) >e/similar")
    laptop.commit()
    assert findings(laptop) == []
    laptop.git("push", "-q", "origin", ":side")
    assert findings(laptop) == ["fixture", "test.key"]


def test_a_secret_that_a_merge_itself_adds(laptop):
    laptop.sh("git switch -qc side; echo s >s; git add s; git commit -qm s; git switch -q main")
    laptop.sh(f"git merge -q --no-ff --no-commit side; echo {TOKEN} >>a; git commit -qam merge")
    assert findings(laptop) == ["a"]


def test_only_what_the_scope_carries_counts(laptop):
    laptop.git("switch", "-qc", "side")
    add_and_remove(laptop)
    assert (findings(laptop), findings(laptop, "squashed")) == (["fixture"], [])
    laptop.git("switch", "-q", "main")
    assert (findings(laptop), findings(laptop, "all")) == ([], ["fixture"])
    laptop.sh(f"echo {TOKEN} >a; git commit -qam a; git commit -q --allow-empty -m later")
    assert findings(laptop, "squashed") == findings(laptop, "head", laptop.git("rev-parse", "@"))
    assert findings(laptop, "squashed") == ["a"]


def test_a_squashed_send_does_not_list_a_token_in_a_subject(laptop):
    laptop.sh(f"git commit -q --allow-empty -m 'Use {TOKEN}'; echo b >a; git commit -qam later")
    sent = laptop.json("teleport", "send", "--scope=squashed")
    shown = laptop.teleport("show", "--json", sent["id"]).stdout
    assert "Use ***" in shown
    assert TOKEN not in shown


def test_the_hint_allows_old_history_for_good_and_nothing_newer(repo):
    add_and_remove(repo, "one")
    add_and_remove(repo, "two")
    [command] = re.findall(r"'(git config [^']*)'", repo.error("teleport", "send")["hint"])
    repo.sh(command)
    repo.teleport("send")
    add_and_remove(repo, "three")
    assert findings(repo) == ["three"]
    repo.git("config", "--unset-all", "seed.allowHistory")
    assert findings(repo) == ["one", "two", "three"]


def test_include_allows_a_file_that_is_gone_but_only_while_it_is_given(repo):
    add_and_remove(repo, "d/fixture")
    repo.teleport("send", "--include", "fixture", cwd="d")
    assert findings(repo) == ["d/fixture"]


def test_a_submodules_commits(laptop, origin):
    laptop.sh(f"git submodule -q add {origin} sub; git commit -qm sub; git push -q")
    commit = add_and_remove(Repo(laptop.path / "sub"))
    laptop.sh("git commit -qam moved; git -C sub checkout -q origin/main")
    assert findings(laptop) == ["sub/fixture"]
    laptop.teleport("send", "--include=sub/fixture")
    laptop.git("config", "seed.allowHistory", commit)
    assert findings(laptop) == []


@pytest.mark.parametrize("place", [0, 8180, 50_000, 120_000])
def test_a_small_edit_to_a_large_file(repo, place):
    text = "a line\n" * 17_000
    repo.write("large", text)
    repo.commit()
    repo.write("large", f"{text[:place]} {TOKEN} {text[place:]}")
    repo.commit()
    assert findings(repo) == ["large"]


@pytest.mark.parametrize("has_secret", [False, True])
def test_each_commit_is_read_once(repo, searches, has_secret):
    expected = ["fixture"] if has_secret and add_and_remove(repo) else []
    assert findings(repo) == findings(repo) == expected
    repo.git("commit", "-q", "--allow-empty", "-m", "more")
    assert findings(repo) == expected
    assert len(searches) == int(repo.git("rev-list", "--count", "HEAD"))
    assert TOKEN not in repo.read(".git/seed/searched-commits")


def test_new_rules_or_a_damaged_memory_start_afresh(repo, searches, monkeypatch):
    findings(repo)
    monkeypatch.setattr(verdicts, "_RULES", ("secrets/names.py",))
    findings(repo)
    repo.write(".git/seed/searched-commits", "[1, ")
    findings(repo)
    assert len(searches) == 3 * 2


def test_history_that_a_shallow_clone_gains_is_searched(repo, tmp_path):
    add_and_remove(repo)
    clone = Repo.clone(f"file://{repo.path}", tmp_path / "clone", "--depth=1")
    clone.git("remote", "remove", "origin")
    assert findings(clone) == []
    clone.git("fetch", "-q", "--unshallow", f"file://{repo.path}")
    assert findings(clone) == ["fixture"]


def test_a_sha256_repository(tmp_path):
    repo = Repo.init(tmp_path / "new", "--object-format=sha256").with_history()
    add_and_remove(repo)
    assert findings(repo) == ["fixture"]
