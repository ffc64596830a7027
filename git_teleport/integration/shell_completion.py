"""Putting the completion scripts where each shell reads them."""

import os
import shlex
from pathlib import Path

from git_teleport import caller, disk
from git_teleport.integration.setup_changes import SetupChanges

SHELLS = ("bash", "zsh", "fish")


def shells_in_use() -> list[str]:
    """The login shell, and any other that the user has a start-up file for."""
    signs = {"bash": caller.home() / ".bashrc", "zsh": _zshrc(), "fish": _fish_folder()}
    login = os.path.basename(caller.environ().get("SHELL", "bash"))
    return [shell for shell in SHELLS if shell == login or signs[shell].exists()]


def install_completion(changes: SetupChanges, shell: str) -> Path | None:
    """The file that the shell will read, or None if one of the user's own is in its place."""
    script = Path(__file__).with_name("shells") / f"git-teleport.{shell}"
    if shell == "zsh":  # it has no folder of the user's on $fpath
        link = disk.data_home() / "completion.zsh"
        changes.link(link, script)
        quoted = shlex.quote(str(link))
        changes.append_line(_zshrc(), f"[ ! -r {quoted} ] || source {quoted}")
        return _zshrc()
    if shell == "fish":
        paths = [_fish_folder() / "conf.d" / script.name]
    else:
        own = caller.environ().get("BASH_COMPLETION_USER_DIR", "").partition(":")[0]
        folder = Path(own or disk.data_home().parent / "bash-completion", "completions")
        paths = [folder / "git-teleport", folder / "git-seed"]
    return paths[0] if all(changes.link(path, script) for path in paths) else None


def _zshrc() -> Path:
    return Path(caller.environ().get("ZDOTDIR") or caller.home(), ".zshrc")


def _fish_folder() -> Path:
    return Path(caller.environ().get("XDG_CONFIG_HOME") or caller.home() / ".config", "fish")
