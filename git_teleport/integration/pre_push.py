"""What the pre-push hook makes of a push."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_teleport.errors import Failure, Refusal
from git_teleport.repo.git import Git, lines
from git_teleport.repo.reader import describe_all


class Update(NamedTuple):
    local_ref: str  # as it was typed, which may be "HEAD@{1 day ago}"
    local_oid: str
    remote_ref: str

    @property
    def deletes(self) -> bool:
        return not self.local_oid.strip("0")


def parse_updates(text: str) -> list[Update]:
    """Git's input to the hook: LOCAL-REF LOCAL-OID REMOTE-REF REMOTE-OID, a line for each ref."""
    rows = [line.rsplit(" ", 3) for line in text.split("\n") if line.strip()]
    if any(len(row) != 4 for row in rows):
        raise Failure(
            "bad_input", "this is not what git gives a pre-push hook", hint="see githooks(5)"
        )
    return [Update(*row[:3]) for row in rows]


def framework_updates(environment: Mapping[str, str]) -> list[Update]:
    """The pre-commit framework reads git's input itself, and passes on only the first ref."""
    local = environment.get("PRE_COMMIT_LOCAL_BRANCH", "HEAD")
    remote = environment.get("PRE_COMMIT_REMOTE_BRANCH", local)
    return [Update(local, environment.get("PRE_COMMIT_TO_REF", local), remote)]


def refuse_seed_refs(updates: Sequence[Update]) -> None:
    if seeds := [
        update.local_ref
        for update in updates
        if not update.deletes
        and any(ref.startswith("refs/seed/") for ref in (update.local_ref, update.remote_ref))
    ]:
        raise Refusal(
            "seed_refs",
            "refs/seed/* hold unfinished work, and are not for pushing",
            hint="delete them with 'git seed clean', or push only the refs that you mean",
            details=seeds,
        )


def commits_to_check(git: Git, remote: str, updates: Sequence[Update]) -> dict[str, str]:
    """Each commit that a ref will point at, once, with the name of such a ref.

    A tag counts only if it brings commits that no pushed branch does, and that the remote lacks.
    """
    pushed = [u for u in updates if not u.deletes and not u.remote_ref.startswith("refs/notes/")]
    if not pushed:
        return {}
    names = [f"{update.local_oid}^{{commit}}" for update in pushed]
    commits = describe_all(git, names)
    tags: dict[str, str] = {}
    branches: dict[str, str] = {}
    for update, name in zip(pushed, names, strict=True):
        if name in commits:  # a tag may name a blob
            kind = tags if update.remote_ref.startswith("refs/tags/") else branches
            kind.setdefault(commits[name].oid, update.remote_ref)
    if not tags:
        return branches
    walk = lines([*tags, *(f"^{commit}" for commit in branches)])
    new = set(git.text("rev-list", "--stdin", "--not", f"--remotes={remote}", stdin=walk).split())
    return branches | {commit: ref for commit, ref in tags.items() if commit in new}
