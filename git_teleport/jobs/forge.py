"""How a session names the repository that its outcome is for, and its pull request."""

import re

from git_teleport.errors import Failure
from git_teleport.model.session import GitInfo, PullRequest
from git_teleport.repo import remotes, urls
from git_teleport.repo.checkout import Checkout

_REPOSITORY = r"(?P<owner>[\w.-]+)/(?P<repo>[\w.-]+)"
_NUMBER = r"(?P<number>[1-9][0-9]{0,9})"


def source_remote(checkout: Checkout, branch: str | None) -> remotes.Remote | None:
    """The remote that `git push` would choose."""
    name = (branch or "").removeprefix("refs/heads/")
    keys = (f"branch.{name}.pushRemote", "remote.pushDefault", f"branch.{name}.remote")
    known = {remote.name: remote for remote in remotes.remotes_of(checkout)}
    names = (*map(checkout.config.get, keys), "origin", *known)
    return next((known[name] for name in names if name in known), None)


def git_info(source: remotes.Remote | None, branch: str) -> GitInfo:
    if source and urls.address(source.url).host == "github.com" and (named := _named(source)):
        return GitInfo("github", named[0], (branch,))
    return GitInfo("git", source.url if source else "", (branch,))


def pull_request(text: str, source: remotes.Remote | None) -> PullRequest:
    """From OWNER/REPO#N, a URL, or a number in the `source`."""
    if re.fullmatch(f"#?{_NUMBER}", text) and source and (named := _named(source)):
        text = f"{named[0]}#{text.removeprefix('#')}"
    match = re.fullmatch(f"{_REPOSITORY}#{_NUMBER}", text) or re.fullmatch(
        rf"https?://[^/]+/{_REPOSITORY}/pulls?/{_NUMBER}(?:[/?#].*)?", text
    )
    if not match:
        raise Failure(
            "bad_pull_request",
            f"'{text}' does not name a pull request",
            hint="give OWNER/REPO#N or its URL; a number alone needs a remote on a forge",
        )
    return PullRequest(match["owner"], match["repo"], int(match["number"]))


def _named(remote: remotes.Remote) -> re.Match[str] | None:
    path = remote.url.rstrip("/").removesuffix(".git")
    return re.search(f"{_REPOSITORY}$", path) if urls.address(remote.url).host else None
