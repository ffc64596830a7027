"""Outcome branches' names. One is promised at the launch, long before the branch is made."""

import contextlib
import hashlib
import os
from collections.abc import Collection
from pathlib import Path

from git_teleport import disk
from git_teleport.jobs.state import Job, jobs_home

OURS = "teleport/"


def reserve(job: Job, repository: Path, slug: str, refs: Collection[str]) -> str:
    """`teleport/SLUG`, unless a branch or another job has that name."""
    branch = f"{OURS}{slug}"
    if not any(f"/{branch}/" in f"{ref}/" for ref in refs):
        digest = hashlib.sha256(os.fsencode(f"{repository}\0{branch}")).hexdigest()[:32]
        link = disk.private_directory(jobs_home() / "branches") / digest
        if not link.exists():  # its job was deleted
            link.unlink(missing_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(job.path)
            (job.path / "reservation").symlink_to(link)
            return branch
    return f"{branch}-{job.id}"


def release(job: Job) -> None:
    with contextlib.suppress(FileNotFoundError):
        (job.path / "reservation").readlink().unlink()
        (job.path / "reservation").unlink()
