"""A job's `sources`: starting from one with no seed, and pushing the outcome there."""

from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.session import Source
from git_teleport.model.status import Status
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.runner.mirror import Mirror
from git_teleport.seed import lfs
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import capture_commit
from git_teleport.seed.create import Ladder, build_seed, write_seed


def write_seed_of(source: Source, mirror: Mirror, path: Path) -> None:
    """Its revision as it is now, so that the rest is as for any other job."""
    checkout, commit, branch = mirror.fetch(source)
    captured = capture_commit(checkout, commit, branch, submodules=False)
    with build_seed(captured, Ladder(("head",), None), Thinness(since=(commit,))) as seed:
        write_seed(seed, path)


def push(checkout: Checkout, remote: str, tip: str, branch: str) -> None:
    """Never forced. No hook runs, since the job may have written it."""
    git = checkout.online
    if remote in checkout.config.subsections("remote"):
        git = git.with_settings({f"remote.{remote}.mirror": "false"})
    if lfs.is_used(checkout):  # as LFS's own hook would
        git.run("lfs", "push", "--", remote, tip)
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    git.run("push", *options, "--", remote, f"{tip}:refs/heads/{branch}")


def with_outcome_pushed(
    result: Result, spec: JobSpec, checkout: Checkout, head: str | None
) -> Result:
    """If it is to be, with this account's credentials. `head` is what the job was sent."""
    if not (spec.context.push_outcome and spec.source and result.tip):
        return result
    branch = spec.branch_to_push(holds_wip=result.start != head)
    try:
        remote = checkout.online.run("ls-remote", "--", spec.source.url, f"refs/heads/{branch}")
        if remote and not spec.context.reuse_outcome_branches:
            branch = spec.spare_branch
        push(checkout, spec.source.url, result.tip, branch)
    except GitFailed as error:
        failed = Result.of_failure(Failure("push_failed", error.message, details=error.details))
        status = Status.FAILED if result.status == Status.COMPLETED else result.status
        return result._replace(status=status, reason=failed.reason, summary=failed.summary)
    return result._replace(notes=(*result.notes, f"pushed to {spec.source.url} as {branch}"))
