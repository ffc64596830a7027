"""Which refs an arrival sets, and the guard that it never drops a commit."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from git_teleport.errors import Refusal
from git_teleport.repo import remotes
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.repo.refnames import is_valid_branch, short_name
from git_teleport.repo.status import GitStatus
from git_teleport.repo.work_trees import listed_work_trees
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.marks import Mark, branch_tips, companions_of
from git_teleport.seed.operation import read_operation
from git_teleport.seed.restore.journal import Destination
from git_teleport.seed.restore.unpack import Unpacked

_MOST_NOTES = 5
TagMemory = Callable[[Checkout, Mapping[str, str]], set[str]]  # which of these were deleted there


def without_deleted_tags(
    unpacked: Unpacked, refs: Mapping[str, Ref], deleted_among: TagMemory
) -> Unpacked:
    offered = unpacked.header.refs
    missing = {n: oid for n, oid in offered.items() if n.startswith("refs/tags/") and n not in refs}
    if not (missing and (deleted := deleted_among(unpacked.quarantine.checkout, missing))):
        return unpacked
    kept = {name: oid for name, oid in offered.items() if name not in deleted}
    return unpacked._replace(header=unpacked.header._replace(refs=kept))


def under_name(unpacked: Unpacked, branch: str) -> Unpacked:
    """As if the sender's branch had been called that."""
    manifest, header = unpacked.manifest, unpacked.header
    if (old := manifest.snapshot.working_branch) in (None, branch):
        return unpacked
    refs = {name: oid for name, oid in header.refs.items() if name not in (old, branch)}
    tips = {branch if n == old else n: v for n, v in manifest.supersedes.items() if n != branch}
    manifest = manifest._replace(snapshot=renamed(manifest.snapshot, branch), supersedes=tips)
    return unpacked._replace(header=header._replace(refs=refs), manifest=manifest)


def destination_of(
    unpacked: Unpacked, snapshot: Snapshot, refs: Mapping[str, Ref], *, cloning: bool
) -> Destination:
    """Other branches and tags are created where they are missing. See `with_companions`."""
    manifest, view = unpacked.manifest, unpacked.view
    offered = {
        n: oid for n, oid in unpacked.base_refs.items() if cloning and n.startswith("refs/tags/")
    }
    if manifest.scope != "squashed":
        kinds = ("refs/tags/", "refs/remotes/") if cloning else "refs/tags/"
        offered |= {
            n: o
            for n, o in unpacked.header.refs.items()
            if n.startswith(kinds) or is_valid_branch(n)
        }
    offered.pop(manifest.snapshot.branch or "", None)

    ours = remotes.remotes_of(view)
    names = {".": "."}
    for theirs in manifest.remotes:
        # A fork, or a repository that was renamed, has another URL under the same name.
        same_name = next((remote for remote in ours if remote.name == theirs.name), None)
        if twin := remotes.counterpart(theirs, ours) or same_name:
            names[theirs.name] = twin.name
    if cloning:
        tips = [b for b in (manifest.default_branch, manifest.upstream) if b and b.remote != "."]
        present = view.lookup(f"{branch.oid}^{{commit}}" for branch in tips if branch.oid).values()
        offered |= {b.tracking_ref: b.oid for b in tips if b.oid and b.oid in present}

    config: dict[str, str | None] = {}
    branch = snapshot.working_branch
    upstream = manifest.upstream
    if branch and upstream and upstream.remote in names:
        section = f"branch.{short_name(branch)}"
        if view.config.get(f"{section}.remote") is None:
            config = {
                f"{section}.remote": names[upstream.remote],
                f"{section}.merge": upstream.branch,
            }
            # Without its tracking ref, git would say that the upstream is gone.
            tracking = upstream._replace(remote=names[upstream.remote]).tracking_ref
            if upstream.oid and upstream.remote != "." and tracking not in (*refs, *offered):
                if view.resolve(upstream.oid):
                    offered[tracking] = upstream.oid
                else:
                    config = {}
    return Destination(
        snapshot, dict(_without_clashes(offered, {*refs, *branch_tips(snapshot)})), config
    )


def superseded_tips(manifest: Manifest, marks: Sequence[Mark]) -> dict[str, set[str]]:
    """Where our branches stood when they left, if the sender's own have stood there too."""
    return {
        name: {tip for mark in marks for tip in mark.tips.get(name, ())}.intersection(theirs)
        for name, theirs in manifest.supersedes.items()
    }


def with_companions(
    destination: Destination, unpacked: Unpacked, refs: Mapping[str, Ref], marks: Sequence[Mark]
) -> Destination:
    """Other branches follow the sender's if they are as both last had them, so a stack stays whole.

    One that was deleted here comes back only with new commits.
    """
    wanted, superseded = dict(destination.refs), superseded_tips(unpacked.manifest, marks)
    moving = {}
    for name, oid in companions_of(unpacked.manifest, unpacked.header.refs).items():
        if name not in refs and oid in superseded[name]:
            wanted.pop(name, None)
        elif name in refs and refs[name].oid in superseded[name] - {oid}:
            moving[name] = oid
    in_use = checked_out_elsewhere(unpacked.view) if moving else {}
    wanted |= {name: oid for name, oid in moving.items() if name not in in_use}
    return destination._replace(refs=wanted)


def unapplied(unpacked: Unpacked, destination: Destination, refs: Mapping[str, Ref]) -> list[str]:
    """A note for each branch or tag in the seed that stays as it is here."""
    applied = {*destination.refs, *branch_tips(unpacked.manifest.snapshot)}
    notes = [
        f"'{short_name(name)}' stays as it is here; the sender's is {oid[:12]}"
        for name, oid in unpacked.header.refs.items()
        if name.startswith(("refs/heads/", "refs/tags/")) and unpacked.manifest.scope != "squashed"
        if name not in applied and not (name in refs and refs[name].oid == oid)
    ]
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"and so do {more} more refs"] if more > 1 else notes


def refusal_to_set(
    view: Checkout,
    snapshot: Snapshot,
    refs: Mapping[str, Ref],
    superseded: Mapping[str, Collection[str]],
) -> Refusal | None:
    """Why the snapshot's branches cannot be set here, if they cannot."""
    wanted: dict[str, str | None] = {snapshot.branch: None} if snapshot.branch else {}
    for name, new in (wanted | branch_tips(snapshot)).items():
        if refusal := refusal_of_name(name, refs, checked_out_elsewhere(view)):
            return refusal
        seen = [new, *superseded.get(name, ())]
        if name in refs and (lost := view.commits_only_on(refs[name].oid, seen)):
            message = f"'{short_name(name)}' has commits that the arriving work never saw"
            return Refusal("diverged", message, details=lost)
    return None


def refusal_of_name(name: str, others: Iterable[str], in_use: Mapping[str, str]) -> Refusal | None:
    if place := in_use.get(name):
        return Refusal("branch_in_use", f"'{short_name(name)}' is checked out at '{place}'")
    if clash := next(
        (n for n in others if n.startswith(f"{name}/") or name.startswith(f"{n}/")), None
    ):
        message = f"'{short_name(clash)}' is in the way of '{short_name(name)}'"
        return Refusal("branch_conflict", message)
    return None


def require_line(expected: str, found: str) -> None:
    if found != expected:
        message = "the work tree has been switched to another branch meanwhile"
        raise Refusal("switched", message, hint="try again")


def refuse_to_orphan(
    view: Checkout, status: GitStatus, refs: Mapping[str, Ref], seen: Collection[str | None]
) -> None:
    if not status.head or status.branch:
        return
    if lost := view.commits_only_on(status.head, [*seen, *(ref.commit for ref in refs.values())]):
        raise Refusal("diverged", "the detached HEAD has commits on no branch", details=lost)


def checked_out_elsewhere(checkout: Checkout) -> dict[str, str]:
    """From a branch to the other work tree that has it out, or is rebasing it."""
    if not (listed := listed_work_trees(checkout)):
        return {}
    found = {each.branch: str(each.top) for each in listed if each.branch}
    # The list misplaces a main work tree whose git directory is elsewhere, so go by branch.
    if not checkout.is_bare:
        found.pop(checkout.current_branch() or "", None)
    common = checkout.common_dir
    for git_dir in {common, *common.glob("worktrees/*")} - {checkout.git_dir}:
        for name in git_dir.glob("rebase-*/head-name"):
            found[os.fsdecode(name.read_bytes().strip())] = str(git_dir)
    return found


def branches_in_use(checkout: Checkout, trees: Sequence[Checkout]) -> dict[str, str]:
    """Those that git would refuse to move, each with the work tree that is the reason."""
    found = checked_out_elsewhere(checkout)
    for tree in trees:
        operation = read_operation(tree)
        names = [*(operation.branches if operation else ())]
        names += filter(None, [tree.current_branch()] if tree is checkout else ())
        with contextlib.suppress(FileNotFoundError):
            bisected = os.fsdecode((tree.git_dir / "BISECT_START").read_bytes().strip())
            names.append(f"refs/heads/{bisected}")
        found |= dict.fromkeys(names, str(tree.top))
    return found


def renamed(snapshot: Snapshot, branch: str | None) -> Snapshot:
    """The same work on another branch, or on none. A rebase then updates no other."""
    operation = snapshot.operation
    if not (operation and operation.branch):
        return snapshot._replace(branch=branch if snapshot.branch else None)
    name = os.fsencode(f"{branch or 'detached HEAD'}\n")
    files = {
        path: name if path.endswith("/head-name") else content
        for path, content in operation.files.items()
        if not path.endswith("/update-refs")
    }
    refs = {ref: oid for ref, oid in operation.refs.items() if ref not in operation.branches}
    refs |= {branch: operation.refs[operation.branch]} if branch else {}
    return snapshot._replace(operation=operation._replace(files=files, refs=refs))


def _without_clashes(offered: Mapping[str, str], taken: set[str]) -> Iterator[tuple[str, str]]:
    """A ref cannot also be a folder of refs."""

    def folders_of(name: str) -> Iterator[str]:
        while name := name.rpartition("/")[0]:
            yield name

    folders = {folder for name in taken for folder in folders_of(name)} if offered else set()
    for name, oid in offered.items():
        if name not in taken and name not in folders and taken.isdisjoint(folders_of(name)):
            taken.add(name)
            folders.update(folders_of(name))
            yield name, oid
