"""Installing the pre-push hook as a guest.

A hook that is there already moves to a twin of its folder, HOOKS.before-teleport, with links to its
neighbours. Renaming it would be simpler, but husky and others find their work by their own name
and place, and would pass every push without a word.
"""

import os
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure, Refusal
from git_teleport.integration import shipped
from git_teleport.repo.git import Git, GitFailed

NAME = "pre-push"
_MARKER = b"# Installed by 'git teleport hook install'."


def hook_path() -> Path:
    """Where the caller's own git would look, so core.hooksPath counts."""
    try:
        folder = Git(None, os.environ, {}).text(
            "rev-parse", "--path-format=absolute", "--git-path", "hooks"
        )
    except GitFailed as error:
        raise Failure(
            "not_a_repository",
            "the pre-push hook belongs to a repository",
            hint="run this inside one, or name one with 'git -C DIR'",
            details=error.details,
        ) from None
    return Path(folder).resolve() / NAME


def chained_path(hook: Path) -> Path:
    return hook.parent.with_name(f"{hook.parent.name}.before-teleport") / NAME


def is_installed(hook: Path) -> bool:
    if not hook.is_file():
        return False
    with open(hook, "rb") as file:
        return _MARKER in file.read(200)


def install(hook: Path) -> None:
    if hook.parent.exists() and not hook.parent.is_dir():
        raise Refusal(
            "hooks_disabled",
            f"hooks are turned off: '{hook.parent}' is not a folder",
            hint="unset core.hooksPath, or point it at a folder",
        )
    shim, chained = shipped.hook(NAME).read_bytes(), chained_path(hook)
    hook.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(hook) and not is_installed(hook):
        _set_aside(hook, chained)
    if os.path.lexists(chained):
        for neighbour in hook.parent.iterdir():
            link = chained.with_name(neighbour.name)
            if neighbour.suffix != ".sample" and not os.path.lexists(link):
                link.symlink_to(Path("..", hook.parent.name, neighbour.name))
    with disk.replacing(hook, mode=0o777) as file:
        file.write(shim)


def uninstall(hook: Path) -> bool:
    """False if ours is not there. Someone else's is left alone."""
    if not is_installed(hook):
        return False
    chained = chained_path(hook)
    if not os.path.lexists(chained):
        hook.unlink()
        return True
    chained.replace(hook)
    for link in chained.parent.iterdir():
        if link.is_symlink() and link.readlink() == Path("..", hook.parent.name, link.name):
            link.unlink()
    if not any(chained.parent.iterdir()):
        chained.parent.rmdir()
    return True


def _set_aside(hook: Path, chained: Path) -> None:
    """The hook stays in force until ours replaces it."""
    if os.path.lexists(chained):
        if hook.is_file() and chained.is_file() and hook.read_bytes() == chained.read_bytes():
            return  # its manager has written it again
        raise Refusal(
            "hook_exists",
            f"'{hook}' has replaced our hook, which was chaining '{chained}'",
            hint="delete or merge one of the two, and install again",
        )
    import shutil

    chained.parent.mkdir(exist_ok=True)
    shutil.copy2(hook, chained, follow_symlinks=False)
