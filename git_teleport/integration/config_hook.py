"""Our pre-push hook as an entry in the repository's configuration, which git 2.54 learnt to run.

It needs no place among the other hooks, so no manager displaces it and no work tree shows it.
"""

import contextlib
from pathlib import Path

from git_teleport import disk
from git_teleport.integration import shipped
from git_teleport.integration.hook_file import NAME
from git_teleport.repo.git import Git, GitFailed

_SECTION = "hook.git-teleport"
_SCRIPT = f"teleport/hooks/{NAME}"
_COMMAND = f'"$(git rev-parse --git-common-dir)/{_SCRIPT}"'  # the repository may move


def is_supported(git: Git) -> bool:
    try:
        git.run("hook", "list", NAME, ok=(0, 1))
    except GitFailed:
        return False
    return True


def in_force(git: Git) -> Path | None:
    is_set = git.succeeds("config", f"{_SECTION}.command")
    return _common_dir(git) / "config" if is_set and is_supported(git) else None


def install(git: Git) -> Path:
    script = _common_dir(git) / _SCRIPT
    script.parent.mkdir(parents=True, exist_ok=True)
    with disk.replacing(script, mode=0o777) as file:
        file.write(shipped.hook(NAME).read_bytes())
    # In this order, since an event with no command is an error.
    for key, value in (("command", _COMMAND), ("event", NAME)):
        git.run("config", "--local", "--replace-all", f"{_SECTION}.{key}", value)
    return _common_dir(git) / "config"


def uninstall(git: Git) -> Path | None:
    if not git.succeeds("config", "--local", f"{_SECTION}.command"):
        return None
    git.run("config", "--local", "--remove-section", _SECTION)
    script = _common_dir(git) / _SCRIPT
    script.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        script.parent.rmdir()
    return _common_dir(git) / "config"


def _common_dir(git: Git) -> Path:
    return Path(git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
