"""Whether writing a file would show in some repository's `git status`."""

import os
from pathlib import Path

from git_teleport import caller, disk
from git_teleport.repo.config import BOOLEANS, Config
from git_teleport.repo.git import Git, GitFailed

IGNORE_FILE = ".gitignore"


def is_in_a_work_tree(path: Path) -> bool:
    return _owner(path) is not None


def is_tracked(path: Path) -> bool:
    git = _owner(path)
    return bool(git and git.text("ls-files", "--", f":(literal){path}"))


def is_visible(path: Path) -> bool:
    """Tracked, or listed as untracked if it were there."""
    if not (git := _owner(path)) or git.succeeds("check-ignore", "--quiet", "--", path):
        return False
    listing = Config.read(git).get("status.showUntrackedFiles") or "normal"
    return BOOLEANS.get(listing.lower(), True) or is_tracked(path)


def hide(folder: Path) -> None:
    """Have a folder of our own ignore itself."""
    with disk.replacing(folder / IGNORE_FILE, mode=0o666) as file:
        file.write(b"*\n")


def _owner(path: Path) -> Git | None:
    """The repository around `path`, or the caller's, which GIT_DIR may lay over any folder."""
    nearest = next(filter(Path.is_dir, path.parents))
    for git in (Git(nearest), Git(None, caller.environ())):
        try:
            top, git_dir = (
                os.path.realpath(git.text("rev-parse", "--path-format=absolute", question))
                for question in ("--show-toplevel", "--git-common-dir")
            )
        except GitFailed:
            continue
        if path.is_relative_to(top) and not path.is_relative_to(git_dir):
            return git
    return None
