"""A checkout's remotes, in a form that can be shown to someone else."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_teleport import caller
from git_teleport.repo import urls
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import is_job_branch, is_valid_branch, is_valid_ref


class Remote(NamedTuple):
    name: str
    url: str  # never holds a credential
    filter: str | None = None  # of a partial clone


class RemoteBranch(NamedTuple):
    remote: str
    branch: str  # a full ref name on the remote
    oid: str | None = None  # as last fetched

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch.removeprefix('refs/heads/')}"


def is_valid_name(name: str) -> bool:
    return is_valid_ref(f"refs/remotes/{name}/HEAD") and not name.startswith("-")


def remotes_of(checkout: Checkout) -> list[Remote]:
    """Those with a URL that another machine could safely be given."""
    found = []
    for name in checkout.config.subsections("remote"):
        url = next(iter(checkout.config.get_all(f"remote.{name}.url")), "")
        url = urls.without_credentials(_unabbreviated(checkout.config, url))
        if url and ":" not in url.partition("/")[0]:
            url = os.path.normpath(checkout.top / caller.expand_user(url))
        if urls.is_safe(url) and is_valid_name(name):
            found.append(
                Remote(name, url, checkout.config.get(f"remote.{name}.partialCloneFilter"))
            )
    return found


def _unabbreviated(config: Config, url: str) -> str:
    """A shorthand such as gh:owner/name means nothing on another machine. Real URLs stay."""
    is_shorthand = re.match(r"[\w-]+:(?!//)", url)
    return (urls.rewritten(url, config, "insteadOf") if is_shorthand else None) or url


def upstream_of(
    checkout: Checkout, branch: str | None, refs: Mapping[str, Ref]
) -> RemoteBranch | None:
    name = (branch or "").removeprefix("refs/heads/")
    remote = checkout.config.get(f"branch.{name}.remote") or ""
    merge = checkout.config.get(f"branch.{name}.merge") or ""
    if not (branch and is_valid_branch(merge)):
        return None
    if remote != "." and all(remote != each.name for each in remotes_of(checkout)):
        return None
    return _with_tip(RemoteBranch(remote, merge), refs)


def default_branch(
    checkout: Checkout, branch: str | None, refs: Mapping[str, Ref]
) -> RemoteBranch | None:
    """The one branch that a remote can be trusted to keep. Others get rewritten and deleted."""
    upstream = upstream_of(checkout, branch, refs)
    preferred = [upstream.remote if upstream else None, "origin", "upstream"]
    names = [remote.name for remote in remotes_of(checkout)]
    for name in sorted(names, key=[*preferred, *names].index):
        prefix = f"refs/remotes/{name}/"
        head = refs.get(f"{prefix}HEAD")
        for ref in (head.points_to if head else None, f"{prefix}main", f"{prefix}master"):
            if ref in refs and ref and ref.startswith(prefix):
                return _with_tip(RemoteBranch(name, f"refs/heads/{ref[len(prefix) :]}"), refs)
    return None


def counterpart(theirs: Remote, ours: Sequence[Remote]) -> Remote | None:
    """Our remote for the same repository, whatever we call it. Hosts may be ssh aliases."""
    wanted = urls.address(theirs.url)
    alike = [remote for remote in ours if urls.address(remote.url).path == wanted.path]
    alike.sort(key=lambda remote: (urls.address(remote.url) != wanted, remote.name != theirs.name))
    return alike[0] if alike else None


def _with_tip(branch: RemoteBranch, refs: Mapping[str, Ref]) -> RemoteBranch:
    ref = refs.get(branch.tracking_ref)
    return branch._replace(oid=ref.commit if ref else None)


def pushed_tips(refs: Mapping[str, Ref], *, by_jobs: bool = False) -> set[str]:
    """Of the remotes' branches: either people's or jobs'."""
    tracking = (name for name in refs if name.startswith("refs/remotes/"))
    return {
        oid for name in tracking if is_job_branch(name) == by_jobs and (oid := refs[name].commit)
    }
