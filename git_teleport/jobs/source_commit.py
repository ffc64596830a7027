"""Getting a commit of a job's source into a checkout. No ref changes, and no file."""

import os

from git_teleport.errors import Failure
from git_teleport.model.session import Source
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import is_object_id
from git_teleport.repo.remotes import Remote, counterpart, remotes_of
from git_teleport.seed.capture.capture import submodule_names

_QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--no-auto-gc")
_FETCH = ("fetch", *_QUIETLY, "--no-prune", "--no-recurse-submodules", "--")


def offered_commit(checkout: Checkout, source: Source) -> tuple[str, str | None]:
    """What its revision names at this moment, and the ref that has it."""
    wanted = source.revision or "HEAD"
    if is_object_id(wanted):
        return wanted, None
    names = (wanted, f"refs/heads/{wanted}", f"refs/tags/{wanted}")
    listing = checkout.online.text("ls-remote", "--symref", "--", _remote(checkout, source), *names)
    rows = [line.removeprefix("ref: ").split("\t") for line in listing.split("\n")]
    for name in names:
        if found := [row[0] for row in rows if row[1:] == [name]]:  # HEAD's branch comes first
            return found[-1], found[0] if len(found) > 1 else name
    hint = "push it there; or schedule your sent work, with 'git teleport schedule add --line'"
    raise Failure("bad_revision", f"'{source.url}' has no branch or tag '{wanted}'", hint=hint)


def fetch_commit(checkout: Checkout, source: Source) -> tuple[str, str | None]:
    """As `offered_commit`. Only the checkout's own remotes are asked, whatever a record says."""
    oid, ref = offered_commit(checkout, source)
    if not checkout.resolve(oid):
        checkout.online.run(*_FETCH, _remote(checkout, source), ref or oid)
    if not (commit := checkout.resolve(oid)):
        message = f"'{source.revision or 'HEAD'}' of '{source.url}' is no commit, or has just moved"
        raise Failure("bad_revision", message, hint="try again")
    return commit, ref


def fetch_submodules(checkout: Checkout, commit: str) -> None:
    """Give those that are checked out the commits that `commit` names, each from its own remote."""
    for path in submodule_names(checkout):
        entry = checkout.git.run("ls-tree", "-z", commit, "--", b":(literal)" + path).split()
        inner = Checkout.rooted_at(checkout.top / os.fsdecode(path))
        if inner and entry[1:2] == [b"commit"]:
            if not inner.resolve(gitlink := entry[2].decode()):
                names = [remote.name for remote in remotes_of(inner)]
                inner.online.run(*_FETCH, names[0] if len(names) == 1 else "origin", gitlink)
            fetch_submodules(inner, gitlink)


def _remote(checkout: Checkout, source: Source) -> str:
    if remote := counterpart(Remote("origin", source.url), remotes_of(checkout)):
        return remote.name
    hint = "add it with 'git remote add'"
    raise Failure("no_remote", f"'{source.url}' is not a remote of '{checkout.top}'", hint=hint)
