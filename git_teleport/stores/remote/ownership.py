"""Whether a remote is the user's to push to.

A machine-wide `remote:origin` also names the origin of every project that was merely cloned.
"""

import shlex

from git_teleport.errors import Refusal
from git_teleport.repo.git import Git
from git_teleport.stores.remote.namespace import Namespace
from git_teleport.stores.remote.remote_rules import RemoteRules
from git_teleport.stores.remote.route import Route


def note_as_own(route: Route) -> None:
    RemoteRules(route.urls).note_is_own()


def require_own(namespace: Namespace, git: Git) -> None:
    """`git` is in the repository that has the remote. Once found to be, it is not asked again."""
    route = namespace.route
    if RemoteRules(route.urls).is_own:
        return
    if not (
        git.succeeds("config", "--local", "teleport.store")
        or _was_pushed_to(git, route.name)
        or _has_own_commits(git, route)
        or _is_empty_or_in_use(namespace)
    ):
        here = f"git teleport setup --local --store {shlex.quote(f'remote:{route.name}')}"
        raise Refusal(
            "foreign_remote",
            f"'{route.name}' may be someone else's: you have not pushed to it, and it has "
            "no commit of yours",
            hint=f"to keep sessions there all the same, run '{here}'; "
            "or name your fork, or a folder, in its place",
        )
    note_as_own(route)


def _was_pushed_to(git: Git, name: str) -> bool:
    options = ("--walk-reflogs", "--grep-reflog=^update by push", "--max-count=1")
    return bool(git.text("rev-list", *options, f"--remotes={name}", ok=(0, 128, 129)))


def _has_own_commits(git: Git, route: Route) -> bool:
    """A patch that someone else committed shows no right to push."""
    if not route.user:
        return False
    options = ("--fixed-strings", "--regexp-ignore-case", f"--committer=<{route.user.email}>")
    return bool(git.text("rev-list", *options, "--max-count=1", f"--remotes={route.name}"))


def _is_empty_or_in_use(namespace: Namespace) -> bool:
    refs = namespace.names("refs/*")
    return not refs or any(ref.startswith(namespace.layout.prefix) for ref in refs)
