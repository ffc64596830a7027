"""Installing the pre-push hook as a guest: other hooks still run, and `git status` is the same.

A file is preferred, since every version of git runs it, and an editor may bring an older one.
"""

import os
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller
from git_teleport.errors import Failure, Refusal
from git_teleport.integration import config_hook, hook_file, visibility
from git_teleport.integration.hook_file import NAME
from git_teleport.repo.git import Git, GitFailed

_BY_HAND = """have your own hook run 'git teleport hook pre-push "$@"' on git's input"""


class InstalledHook(NamedTuple):
    path: Path
    chained: Path | None = None  # the hook that ours runs first


def install() -> InstalledHook:
    git, folder = _git_and_folder()
    if folder.exists() and not folder.is_dir():
        raise Refusal(
            "hooks_disabled",
            f"hooks are turned off: '{folder}' is not a folder",
            hint="unset core.hooksPath, or point it at a folder",
        )
    present = hook_file.in_force(folder)
    if present and (not hook_file.is_ours(present) or visibility.is_visible(present)):
        return InstalledHook(present)
    is_contested = hook_file.manager(folder) or visibility.is_in_a_work_tree(folder / NAME)
    if is_contested and config_hook.is_supported(git):
        path = config_hook.install(git)
        if not visibility.is_visible(folder / NAME):
            hook_file.uninstall(folder)
        return InstalledHook(path)
    _refuse_to_intrude(folder)
    path, chained = hook_file.install(folder), hook_file.chained_path(folder)
    config_hook.uninstall(git)
    return InstalledHook(path, chained if os.path.lexists(chained) else None)


def uninstall() -> Path | None:
    """Where ours was, if anywhere. Someone else's is left alone."""
    git, folder = _git_and_folder()
    file, config = hook_file.uninstall(folder), config_hook.uninstall(git)
    return file or config


def in_force() -> Path | None:
    """The file that has git run us on a push."""
    git, folder = _git_and_folder()
    return hook_file.in_force(folder) or config_hook.in_force(git)


def _git_and_folder() -> tuple[Git, Path]:
    """The caller's own git and where it looks for hooks, so core.hooksPath counts."""
    git = Git(None, caller.environ(), {})
    try:
        folder = git.text("rev-parse", "--path-format=absolute", "--git-path", "hooks")
    except GitFailed as error:
        raise Failure(
            "not_a_repository",
            "the pre-push hook belongs to a repository",
            hint="run this inside one, or name one with 'git -C DIR'",
            details=error.details,
        ) from None
    return git, Path(folder).resolve()


def _refuse_to_intrude(folder: Path) -> None:
    hook = hook_file.place(folder)
    if visibility.is_visible(hook):
        other = _BY_HAND if os.path.lexists(hook) else "list that path in .git/info/exclude"
        raise Refusal(
            "hook_in_work_tree",
            f"'{hook}' is part of a work tree, where our hook could be committed",
            hint=f"install with git 2.54 or later, which needs no file there; or {other}",
        )
    if hook_file.would_obstruct_lefthook(folder):
        raise Refusal(
            "hook_exists",
            f"lefthook keeps an earlier hook as '{hook}.old', and would fail on finding ours",
            hint="install with git 2.54 or later, or move that file away",
        )
