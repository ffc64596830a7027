"""Putting a job's result on a branch, and on the remote. Neither is ever moved backwards."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import BadSeed, Failure, Refusal
from git_teleport.jobs.outcome import reservation
from git_teleport.jobs.outcome.clean_tip import clean_tip
from git_teleport.jobs.state import JobState
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.reader import ObjectReader
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.repo.trees import EXECUTABLE, FILE, start_diff
from git_teleport.runner import source
from git_teleport.seed import limits
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.stash import clean_state
from git_teleport.seed.restore.branches import checked_out_elsewhere
from git_teleport.seed.restore.journal import Destination
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.lock import exclusive
from git_teleport.seed.restore.move import Move
from git_teleport.seed.restore.quarantine import blame_seed
from git_teleport.seed.restore.unpack import Base, unpack
from git_teleport.seed.tree_checks import refuse_tree_bombs, safe_differences


class Landed(NamedTuple):
    artifacts: list[str]
    warnings: list[str]


def origin_of(job: JobState) -> Checkout:
    top, git_dir = Path(job.launch().checkout), job.launch().git_dir
    if top.is_dir() and os.path.isdir(git_dir):
        return Checkout.located(top, Path(git_dir))
    if checkout := Checkout.rooted_at(top):
        return checkout
    raise Failure(
        "not_a_repository",
        f"job {job.id} has no checkout here to land in",
        hint=f"run 'git teleport pull {job.id}' in a clone of its repository",
    )


def take_objects(job: JobState, checkout: Checkout) -> None:
    """A result was made by whatever the job ran, so it is checked like any other seed."""
    try:
        _take_objects(job, checkout, ())
    except Failure as failure:
        if failure.code != "missing_base":
            raise
        # It began on commits that only another machine had, which its session holds.
        from git_teleport.jobs.reconcile import store_of
        from git_teleport.session.seeds import seeds_under

        with job.launch().acting():
            store = store_of(job)
        _take_objects(job, checkout, seeds_under(store, store.session(job.id)))


def _take_objects(job: JobState, checkout: Checkout, bases: Sequence[Base]) -> None:
    result, launch, sent = job.ending(), job.launch(), job.spec().session.work.tree
    commits = [*filter(None, (result.start, result.tip, result.artifacts))]
    if not commits:
        return
    vouched = str(checkout.top) == launch.checkout and not launch.adopted
    with (
        open(job.result_seed, "rb") as file,
        unpack(checkout, Bundle(disk.read_chunks(file)), bases, vouched=vouched) as unpacked,
    ):
        view = unpacked.view
        trees = view.lookup(f"{oid}^{{commit}}^{{tree}}" for oid in commits)
        if len(trees) < len(set(commits)) or sent not in (None, next(iter(trees.values()))):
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


def land(job: JobState, checkout: Checkout | None) -> Landed:
    """By default where it came from. Doing it again changes nothing."""
    checkout = checkout or origin_of(job)
    warnings: list[str] = []
    with job.holding("land.lock"):
        take_objects(job, checkout)
        if job.spec().branch and (tip := clean_tip(job, checkout)):
            branch = _place(job, checkout, tip, warnings)
            job.note_taken(job.taken()._replace(branch=branch))
            reservation.release(job)
            try:
                _push(job, checkout, tip)
            except Failure as error:
                warnings.append(f"{error.message}: {'; '.join(error.details)}".removesuffix(": "))
                warnings.append(f"it is not pushed; 'git teleport pull {job.id}' tries again")
        artifacts = _extract_artifacts(job, checkout)
        job.note_taken(job.taken()._replace(is_landed=True))
        return Landed(artifacts, warnings)


def push_unattended(job: JobState) -> None:
    """Should it fail, `land` tries again where someone can read why."""
    with contextlib.suppress(Failure, OSError), job.holding("land.lock"):
        take_objects(job, checkout := origin_of(job))
        if tip := clean_tip(job, checkout):
            _push(job, checkout, tip)


def _place(job: JobState, checkout: Checkout, tip: str, warnings: list[str]) -> str:
    spec = job.spec()
    wanted, earlier = spec.branch, job.taken().branch
    if earlier and earlier == wanted and checkout.is_ancestor(tip, f"refs/heads/{earlier}"):
        return earlier
    may_exist = spec.context.reuse_outcome_branches and not spec.session.is_shared
    for name in dict.fromkeys(filter(None, (wanted, spec.spare_branch, f"teleport-{job.id}"))):
        try:
            if is_valid_branch(ref := f"refs/heads/{name}"):
                _advance(checkout, ref, tip, may_exist=may_exist)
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


def _push(job: JobState, checkout: Checkout, tip: str) -> None:
    """From here, with the user's own credentials: no host needs any."""
    if (remote := job.launch().push_to) and not job.taken().pushed_as:
        spec = job.spec()
        branch = spec.branch_to_push(holds_wip=job.ending().start != spec.session.work.head)
        source.push(checkout, remote, tip, branch)
        job.note_taken(job.taken()._replace(pushed_as=branch))


def _extract_artifacts(job: JobState, checkout: Checkout) -> list[str]:
    if not (commit := job.ending().artifacts):
        return []
    paths = []
    found = safe_differences(start_diff(checkout.git, checkout.empty_tree, commit))
    with ObjectReader(checkout.git) as reader:
        for path, _, new in found:
            if new and new.mode in (FILE, EXECUTABLE):
                target = job.path / "artifacts" / os.fsdecode(path)
                disk.private_directory(target.parent)
                mode = 0o777 if new.mode == EXECUTABLE else 0o666
                with disk.replacing(target, mode=mode, durable=False) as file:
                    file.writelines(reader.stream(new.oid))
                paths.append(str(target))
    return paths
