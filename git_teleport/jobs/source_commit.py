"""Getting a commit of a job's source into a checkout. No ref changes, and no file."""

import re

from git_teleport.errors import Failure
from git_teleport.model.session import Source
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.remotes import Remote, counterpart, remotes_of

_QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--no-auto-gc")


def offered_commit(checkout: Checkout, source: Source) -> tuple[str, str | None]:
    """What its revision names at this moment, and the ref that has it."""
    wanted = source.revision or "HEAD"
    if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", wanted):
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
        options = (*_QUIETLY, "--no-prune", "--no-recurse-submodules")
        checkout.online.run("fetch", *options, "--", _remote(checkout, source), ref or oid)
    if not (commit := checkout.resolve(oid)):
        message = f"'{source.revision or 'HEAD'}' of '{source.url}' is no commit, or has just moved"
        raise Failure("bad_revision", message, hint="try again")
    return commit, ref


def _remote(checkout: Checkout, source: Source) -> str:
    if remote := counterpart(Remote("origin", source.url), remotes_of(checkout)):
        return remote.name
    hint = "add it with 'git remote add'"
    raise Failure("no_remote", f"'{source.url}' is not a remote of '{checkout.top}'", hint=hint)
