"""What stays behind."""

import os

import pytest

from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import capture
from git_teleport.seed.secrets import find_secrets, has_credential_name
from tests.seed.states import FORK, LFS, ROT13
from tests.support.repos import Repo
from tests.support.seeds import TOKEN, everything_in

KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEA" * 4 + "\n"


def left_behind(repo, tmp_path, *options, cwd="."):
    made = repo.json("seed", "create", tmp_path / "x.seed", *options, cwd=cwd)
    return {each["path"]: each["reason"] for each in made["left_behind"]}


def restored(tmp_path):
    Repo(tmp_path).seed("restore", "x.seed", "new")
    return Repo(tmp_path / "new")


@pytest.mark.parametrize(
    "name",
    [".env", "app/.env.local", "prod.env", ".npmrc", "k/id_ed25519", "TLS.KEY", ".aws/credentials"],
)
def test_credential_names(name):
    assert has_credential_name(name.encode())


@pytest.mark.parametrize(
    "name",
    [
        ".env.example",
        ".env.local.sample",
        "id_rsa.pub",
        "env.py",
        "credentials",
        ".env/x.py",
        "monkey",
    ],
)
def test_innocent_names(name):
    assert not has_credential_name(name.encode())


@pytest.mark.parametrize(
    "text",
    [
        f"x={TOKEN}",
        f'"a\\n{TOKEN}"',
        KEY,
        KEY.replace("\n", "\\n"),
        KEY.replace("\n", "\r\n"),
        "AKIA" + "Q7RT2" * 3 + "Z",
    ],
)
def test_secrets_are_recognised(text):
    assert len(list(find_secrets(text.encode()))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "AKIAIOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        f"base64{TOKEN}",
        KEY.split("\n")[0] + '" in text',
        "sk-learn",
    ],
)
def test_lookalikes_are_not(text):
    assert not list(find_secrets(text.encode()))


def test_credentials_stay_whether_untracked_staged_or_modified(repo, tmp_path):
    repo.sh("echo old >.npmrc; git add .npmrc; git commit -qm rc; echo MARKER >>.npmrc")
    repo.sh(
        "echo MARKER >.env; echo MARKER >d/id_rsa; git add d; echo X= >.env.example; echo edit >a"
    )
    assert left_behind(repo, tmp_path).keys() == {".npmrc", ".env", "d/id_rsa"}
    assert "MARKER" not in everything_in(tmp_path / "x.seed")
    new = restored(tmp_path)
    assert new.git("status", "--short").split("\n") == ["M a", "?? .env.example"]
    assert new.read(".npmrc") == "old\n"


def test_committed_credentials_may_be_moved_deleted_or_merged(repo, tmp_path):
    repo.write("test.key", KEY)
    repo.write("notes", TOKEN)
    repo.sh(f"echo 1 >old.pem; git add -A; git commit -qm keys; {FORK} git switch -q side")
    repo.write("theirs.key", KEY + "x")
    repo.write("theirs", TOKEN[:-1] + "x")
    repo.sh("git add -A; git commit -qm theirs; git switch -q main; git merge side || :")
    repo.sh("git mv test.key d/; rm old.pem; echo >>notes")
    assert left_behind(repo, tmp_path) == {}
    assert restored(tmp_path).state() == repo.state()


def test_a_new_secret_stops_everything_and_is_not_printed(repo, tmp_path):
    repo.write("d/x", f"x\n\ntoken = '{TOKEN}'\n")
    repo.write("staged", KEY)
    repo.sh("git add staged; echo harmless >staged")
    result = repo.teleport("send", check=False)
    assert result.returncode == 1
    assert result.stderr.splitlines()[:3] == [
        "error: the work holds what looks like a live secret:",
        "  d/x:3: a GitHub token",
        "  staged:1: a private key",
    ]
    assert repo.json("teleport", "list") == []
    assert left_behind(repo, tmp_path, "--include=x", "--exclude=../staged", cwd="d") == {
        "staged": "excluded"
    }
    assert TOKEN in everything_in(tmp_path / "x.seed")


def test_a_secret_is_found_across_the_chunks_of_a_large_file(repo):
    repo.write("log", "a line\n" * 748_981 + f" {TOKEN}\n" + "more\n" * 1000)
    assert repo.error("teleport", "send")["details"] == ["log:748982: a GitHub token"]


def test_filtered_files_leave_only_in_their_filtered_form(repo, tmp_path):
    repo.sh(f"{ROT13} echo '*.s filter=r text' >.gitattributes; printf 'marker\\r\\n' >new.s")
    left_behind(repo, tmp_path)
    assert "marker" not in everything_in(tmp_path / "x.seed")


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_hidden_edits_stay_unless_included(repo, tmp_path, flag):
    repo.sh(f"git update-index {flag} a b; echo MARKER >>a")
    assert list(left_behind(repo, tmp_path)) == ["a"]
    assert "MARKER" not in everything_in(tmp_path / "x.seed")
    assert left_behind(repo, tmp_path, "--include=a") == {}
    assert restored(tmp_path).read("a") == "a\nMARKER\n"


def test_what_git_cannot_hold_is_named_and_stops_nothing(repo, tmp_path):
    repo.sh("git init -q nested; echo n >nested/n; mkdir p; mkfifo p/pipe x.sock; rm b; mkfifo b")
    repo.sh("echo '*.sock' >.git/info/exclude; echo edit >a; echo u >.GIT")
    assert left_behind(repo, tmp_path) == {
        ".GIT": "git would not check out this name",
        "b": "not a regular file",
        "nested": "nested repository",
        "p/pipe": "not a regular file",
    }
    assert restored(tmp_path).git("status", "--short") == "M a"


def test_an_unreadable_file_is_named(repo, monkeypatch):
    repo.sh("echo 1 >closed; echo 2 >open")
    # Root can read anything, so the refusal is played.
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith(b"closed"))
    captured = capture(Checkout.at(repo.path))
    assert (captured.left_behind, list(captured.changes)) == ({b"closed": "unreadable"}, [b"open"])


def test_flags_beat_configuration(repo, tmp_path):
    repo.sh(
        "echo '*.log' >.git/info/exclude; for n in 1.log 2.log 1.tmp 2.tmp new; do echo 1 >d/$n; done; git rm -q b"
    )
    repo.sh("git config seed.include '*.log'; git config seed.exclude '*.tmp'")
    options = ("--include=d/1.tmp", "--exclude=d/2.log", "--exclude=b", "--no-untracked")
    assert left_behind(repo, tmp_path, *options) == {
        "b": "excluded",
        "d/2.tmp": "excluded",
        "d/new": "untracked",
    }
    assert sorted(os.listdir(restored(tmp_path).path / "d")) == ["1.log", "1.tmp", "x"]


def test_a_path_outside_the_repository_is_an_error(repo):
    assert repo.error("teleport", "send", "--exclude", "../x")["code"] == "bad_pathspec"
    assert repo.error("teleport", "send", "--exclude", ":(nonsense)x")["code"] == "bad_pathspec"


@pytest.mark.parametrize("operation", ["rebase", "merge"])
def test_an_autostash_is_held_to_the_same_rules(repo, operation):
    repo.sh(f"{FORK} echo P=1 >.env; echo {TOKEN} >>b; echo edit >d/x; git add .env")
    repo.sh(f"git {operation} --autostash side || :")
    details = repo.error("teleport", "send", "--exclude=d")["details"]
    assert details == [".env: looks like a credential", "d/x: excluded", "b:3: a GitHub token"]
    repo.teleport("send", "--include=.env", "--include=b")


def test_a_conflict_with_a_stash_is_held_to_them_too(repo, tmp_path):
    repo.sh("echo old >.env; git add .env; git commit -qm env")
    repo.sh(f"echo MARKER >.env; echo {TOKEN} >a; git stash -q; echo new | tee .env >a")
    repo.sh("git commit -qam new; git stash pop || :; git checkout --ours .env a")
    assert repo.error("teleport", "send")["details"] == ["a:1: a GitHub token"]
    assert left_behind(repo, tmp_path, "--exclude=a").keys() == {".env", "a"}
    assert "MARKER" not in everything_in(tmp_path / "x.seed")


def test_a_text_file_under_lfs_is_searched(repo):
    if repo.run("git", "lfs", "version", check=False).returncode:
        pytest.skip("needs git-lfs")
    repo.sh(f"{LFS} echo {TOKEN} >notebook.bin")
    assert repo.error("teleport", "send")["details"] == ["notebook.bin:1: a GitHub token"]
