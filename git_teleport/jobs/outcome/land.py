"""Putting a job's result on a branch, and on the remote. Neither is ever moved backwards."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import BadSeed, Failure, Refusal
from git_teleport.jobs.outcome import reservation as reserving
from git_teleport.jobs.state import Job
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.repo.trees import EXECUTABLE, FILE, start_diff
from git_teleport.seed import lfs, limits
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.stash import clean_state
from git_teleport.seed.restore.branches import checked_out_elsewhere
from git_teleport.seed.restore.journal import Destination
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.lock import exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.quarantine import blame_seed
from git_teleport.seed.restore.unpack import unpack
from git_teleport.seed.tree_checks import refuse_tree_bombs, safe_differences


class Landed(NamedTuple):
    branch: str | None
    pushed: bool
    artifacts: list[str]
    warnings: list[str]


def origin_of(job: Job) -> Checkout:
    if checkout := Checkout.rooted_at(top := Path(job.ticket().checkout)):
        return checkout
    raise Failure(
        "not_a_repository",
        f"job {job.id} came from '{top}', which is no longer a checkout",
        hint=f"run 'git teleport pull {job.id}' in a clone of that repository",
    )


def take_objects(job: Job, checkout: Checkout, *, vouched: bool = True) -> None:
    """A result was made by whatever the job ran, so it is checked like any other seed."""
    result = job.ending()
    commits = [*filter(None, (result.start, result.tip, result.artifacts))]
    if not commits:
        return
    with (
        open(job.result_seed, "rb") as file,
        unpack(checkout, Bundle(disk.read_chunks(file)), vouched=vouched) as unpacked,
    ):
        view = unpacked.view
        trees = view.lookup(f"{oid}^{{commit}}^{{tree}}" for oid in commits)
        if len(trees) < len(set(commits)) or next(iter(trees.values())) != job.order().tree:
            raise BadSeed(f"job {job.id} did not start from what was sent", hint="run it again")
        gaps = ["--missing=allow-promisor"] if view.is_partial else []
        try:
            view.git.run("rev-list", "--objects", "--quiet", *gaps, *commits, "--not", "--all")
        except GitFailed as error:
            raise blame_seed(error) from None
        refuse_tree_bombs(view, trees.values())
        for old, new in ((result.start, result.tip), (view.empty_tree, result.artifacts)):
            if old and new:
                safe_differences(start_diff(view.online, old, new))
        unpacked.quarantine.admit()


def land(job: Job, checkout: Checkout, *, vouched: bool = True) -> Landed:
    """Doing it again changes nothing."""
    tip = job.ending().tip
    warnings: list[str] = []
    with disk.locked(job.path / "land.lock"):
        take_objects(job, checkout, vouched=vouched)
        if tip:
            branch = _place(job, checkout, tip, warnings)
            job.note_taken(job.taken()._replace(branch=branch))
            reserving.release(job)
            try:
                _push(job, checkout, tip)
            except Failure as error:
                warnings.append(f"{error.message}: {'; '.join(error.details)}".removesuffix(": "))
        taken = job.taken()
        return Landed(taken.branch, taken.pushed, _extract_artifacts(job, checkout), warnings)


def push_unattended(job: Job) -> None:
    """Should it fail, `land` tries again where someone can read why."""
    with contextlib.suppress(Failure, OSError), disk.locked(job.path / "land.lock"):
        if tip := job.ending().tip:
            take_objects(job, checkout := origin_of(job))
            _push(job, checkout, tip)


def _place(job: Job, checkout: Checkout, tip: str, warnings: list[str]) -> str:
    wanted, ticket = job.order().branch, job.ticket()
    stem = wanted.removeprefix(reserving.OURS).removesuffix(f"-{job.id}").replace("/", "-")
    spares = [f"{reserving.OURS}{stem}-{job.id}", f"teleport-{job.id}"]
    names = [name for name in (wanted, *spares) if is_valid_branch(f"refs/heads/{name}")]
    earlier = job.taken().branch
    if earlier and earlier == wanted and checkout.is_ancestor(tip, f"refs/heads/{earlier}"):
        return earlier
    for name in dict.fromkeys(names):
        try:
            _advance(checkout, f"refs/heads/{name}", tip, may_exist=ticket.may_advance)
            return name
        except Refusal as refusal:
            if name == wanted:
                warnings.append(f"'{name}' was left as it is: {refusal.message}")
    raise Failure(
        "branch_conflict",
        f"no branch could be made for job {job.id}",
        hint=f"make one with 'git branch NAME {tip}'",
    )


def _advance(checkout: Checkout, ref: str, tip: str, *, may_exist: bool) -> None:
    old = checkout.resolve(ref)
    if old and checkout.is_ancestor(tip, old):
        return
    if old and not (may_exist and checkout.is_ancestor(old, tip)):
        raise Refusal("diverged", "it has commits of its own" if may_exist else "it exists already")
    if place := checked_out_elsewhere(checkout).get(ref):
        raise Refusal("branch_in_use", f"it is checked out at '{place}'")
    if checkout.is_rebasing and old:
        raise Refusal("operation_in_progress", "a rebase is in progress")
    if checkout.current_branch() == ref:
        _fast_forward(checkout, ref, old, tip)
        return
    try:
        checkout.git.run("update-ref", "-m", "teleport: job", ref, tip, old or checkout.null_oid)
    except GitFailed as error:
        raise Refusal("branch_conflict", "; ".join(error.details)) from None


def _fast_forward(checkout: Checkout, ref: str, old: str | None, tip: str) -> None:
    with exclusive(checkout):
        local = Local(checkout)
        if local.status.changes or local.operation or local.status.head != old:
            raise Refusal("dirty", "it is checked out with unfinished work")
        state = clean_state(tip, ref, checkout.resolve(tip, "tree") or "")
        move = Move(local, Destination(state.snapshot), ())
        move.check_room(limits.unpacked_size_limit(checkout.config))
        move.refs.check()
        with move.journalled("pull"):
            move.write("pull")


def _push(job: Job, checkout: Checkout, tip: str) -> None:
    """From here, with the user's own credentials: no host needs any."""
    ticket, branch = job.ticket(), job.order().branch
    if not ticket.push_to or job.taken().pushed:
        return
    if not (ticket.reuses_branch or branch.startswith(reserving.OURS)):
        raise Refusal("push_restricted", f"a job may not push to '{branch}'")
    git = checkout.online.with_settings({f"remote.{ticket.push_to}.mirror": "false"})
    # No hook runs, since the job may have written it, so do what LFS's own would.
    if lfs.is_used(checkout):
        git.run("lfs", "push", "--", ticket.push_to, tip)
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    git.run("push", *options, "--", ticket.push_to, f"{tip}:refs/heads/{branch}")
    job.note_taken(job.taken()._replace(pushed=True))


def _extract_artifacts(job: Job, checkout: Checkout) -> list[str]:
    if not (commit := job.ending().artifacts):
        return []
    paths = []
    for path, _, new in safe_differences(start_diff(checkout.git, checkout.empty_tree, commit)):
        if new and new.mode in (FILE, EXECUTABLE):
            target = job.path / "artifacts" / os.fsdecode(path)
            disk.private_directory(target.parent)
            mode = 0o777 if new.mode == EXECUTABLE else 0o666
            with disk.replacing(target, mode=mode, durable=False) as file:
                checkout.git.start("cat-file", "blob", new.oid, stdout=file).output()
            paths.append(str(target))
    return paths
