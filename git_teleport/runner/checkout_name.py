"""Naming a job's folder as the user's is, since tools such as docker compose go by that."""

import contextlib
import os
from pathlib import Path

from git_teleport import disk
from git_teleport.model.job import JobSpec
from git_teleport.model.view import is_folder_name

_LINK = "checkout"  # leads to the folder, whatever that is called at present


def named_top(root: Path, spec: JobSpec) -> Path:
    """A clone's work trees share checkouts, so the one in `root` may have to be renamed.

    Every name that it has had still leads to it, as virtual environments hold absolute paths.
    """
    source = spec.source.url.rstrip("/").removesuffix(".git") if spec.source else ""
    names = (spec.context.view.folder, source.replace(":", "/").rpartition("/")[2], _LINK)
    link, top = root / _LINK, root / "named" / next(filter(is_folder_name, names))
    if (former := link.resolve()) == top:
        return top
    new_link = disk.temporary_name(disk.private_directory(root))
    try:
        new_link.symlink_to(top.relative_to(root))
    except OSError:  # this disk has no links, so the folder keeps the one name
        return link
    disk.private_directory(top.parent)
    if top.is_symlink():
        top.unlink()
    if former.is_dir() and former.is_relative_to(root):
        former.rename(top)
    new_link.replace(link)
    if former.parent == top.parent:
        with contextlib.suppress(FileExistsError):  # on a disk that ignores case
            former.symlink_to(os.path.join("..", _LINK))
    return top


def lasting_top(root: Path) -> Path:
    return root / _LINK
