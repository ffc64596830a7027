"""Outcome branches' names. One is promised at the launch, long before the branch is made."""

import contextlib
import hashlib
import os
from typing import TYPE_CHECKING

from git_teleport import disk
from git_teleport.jobs.state import JobState
from git_teleport.model.job import JobSpec

if TYPE_CHECKING:
    from git_teleport.seed.capture.capture import Capture


def reserve(job: JobState, spec: JobSpec, captured: "Capture") -> JobSpec:
    """It gets another name if a branch or another job has the one that we made up."""
    if not (branch := spec.branch) or spec.context.reuse_outcome_branches:
        return spec
    if not any(f"/{branch}/" in f"{ref}/" for ref in captured.refs):
        name = os.fsencode(f"{captured.checkout.common_dir}\0{branch}")
        folder = disk.private_directory(job.path.parent / "branches")
        if not (link := folder / hashlib.sha256(name).hexdigest()[:32]).exists():
            link.unlink(missing_ok=True)  # its job was deleted
        with contextlib.suppress(FileExistsError):
            link.symlink_to(job.path)
            (job.path / "reservation").symlink_to(link)
            return spec
    return spec.with_context(spec.context.landing_on(spec.spare_branch))


def release(job: JobState) -> None:
    with contextlib.suppress(FileNotFoundError):
        (job.path / "reservation").readlink().unlink()
        (job.path / "reservation").unlink()
