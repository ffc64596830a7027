"""Which checkouts a session belongs to."""

import pytest

from git_teleport.repo import urls
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

URL = "https://example.com/owner/name"


@pytest.mark.parametrize("depth", [(), ("--depth=1",)])
@pytest.mark.parametrize("url", ["work:owner/name.git", "https://example.com/fork/renamed", None])
def test_the_right_checkout_matches_whatever_its_url(laptop, origin, tmp_path, url, depth):
    other = Repo.clone(origin.as_uri(), tmp_path / "other", "--origin=theirs", *depth)
    other.git("remote", *(["set-url", "theirs", url] if url else ["remove", "theirs"]))
    laptop.sh(f"git remote set-url origin {URL}; git commit -q --allow-empty -m unpushed")
    laptop.make_wip()
    laptop.teleport("send")
    other.teleport("resume")
    assert other.state() == laptop.state()


@pytest.mark.parametrize("options", [(), ("--self-contained",)])
def test_a_shallow_clone_of_a_later_commit_matches(laptop, desktop, origin, tmp_path, options):
    desktop.sh("git commit -q --allow-empty -m later; git push -q")
    shallow = Repo.clone(origin.as_uri(), tmp_path / "shallow", "--depth=1")
    laptop.sh(f"git remote set-url origin {URL}; git switch -qc topic; echo edit >a")
    shallow.teleport("resume", laptop.json("teleport", "send", *options)["id"])
    assert shallow.state() == laptop.state()


def test_a_shallow_sender_is_found_by_a_full_clone(desktop, origin, tmp_path):
    shallow = Repo.clone(origin.as_uri(), tmp_path / "shallow", "--depth=1")
    shallow.sh(
        "git remote set-url origin alias:o/r; echo edit >a; git teleport send --self-contained"
    )
    desktop.teleport("resume")
    assert desktop.state() == shallow.state()
    assert desktop.git("rev-parse", "--is-shallow-repository") == "false"


@pytest.mark.parametrize("options", [(), ("--self-contained",), ("--scope=squashed",)])
@pytest.mark.parametrize("url", [URL, "https://other.example.com/owner/name"])
def test_an_unrelated_repository_does_not(laptop, tmp_path, url, options):
    stranger = Repo.init(tmp_path / "stranger")
    stranger.sh(f"git commit -q --allow-empty -m other; git remote add origin {url}")
    laptop.sh(f"git remote set-url origin {URL}; echo edit >a")
    session = laptop.json("teleport", "send", *options)["id"]
    before = stranger.private_state(), stranger.git("count-objects", "-v")
    assert stranger.error("teleport", "resume", session)["code"] == "repo_mismatch"
    laptop.seed("create", "../x.seed")
    assert stranger.error("seed", "restore", "../x.seed")["code"] == "repo_mismatch"
    assert (stranger.private_state(), stranger.git("count-objects", "-v")) == before


def test_another_repositorys_sessions_are_neither_listed_nor_resumed(laptop, tmp_path):
    laptop.teleport("send")
    stranger = Repo.init(tmp_path / "stranger")
    stranger.git("commit", "--allow-empty", "-m", "other")
    assert stranger.json("teleport", "list") == []
    assert len(stranger.json("teleport", "list", "--all")) == 1
    assert stranger.error("teleport", "resume")["code"] == "not_found"


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:owner/name.git",
        "ssh://git@EXAMPLE.com:2222/Owner/Name/",
        "https://u:p@example.com/owner/name.git/",
    ],
)
def test_spellings_of_one_url(url):
    assert urls.address(url) == urls.address(URL)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://token@example.com/r", "https://example.com/r"),
        ("https://me:p@ss@example.com/r?private_token=x", "https://example.com/r"),
        ("https://me:pa/ss@example.com/r", "https://example.com/r"),
        ("ssh://git:secret@example.com:22/r", "ssh://git@example.com:22/r"),
        ("git:secret@example.com:r", "git@example.com:r"),
        ("hg::https://me:secret@example.com/r", "hg::https://example.com/r"),
        ("/srv/a@b:c/r", "/srv/a@b:c/r"),
    ],
)
def test_urls_lose_their_credentials(url, expected):
    assert urls.without_credentials(url) == expected
