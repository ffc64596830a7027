"""Manuals, completion and aliases: what an installer of Python programs leaves undone."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from git_teleport import disk
from git_teleport.integration import shipped
from git_teleport.integration.setup_changes import SetupChanges
from git_teleport.repo.config import Config

SHELLS = ("bash", "zsh", "fish")
ALIASES = {"tp": "teleport", "send": "teleport send", "resume": "teleport resume"}


def manual_folder() -> Path:
    return disk.data_home().parent / "man"


def found_manual() -> Path | None:
    """The page that 'git teleport --help' would open."""
    if not shutil.which("man"):
        return None
    answer = subprocess.run(["man", "-w", "git-teleport"], capture_output=True, check=False)
    path = Path(os.fsdecode(answer.stdout).strip())
    return path if path.is_file() else None


def install_manuals(changes: SetupChanges) -> bool:
    """False if the installer has seen to them."""
    folder, pages = manual_folder() / "man1", shipped.manuals()
    if found_manual() and not any((folder / page.name).is_symlink() for page in pages):
        return False
    for page in pages:
        changes.link(folder / page.name, page)
    return True


def shells_in_use() -> list[str]:
    """The login shell, and any other that the user has a start-up file for."""
    signs = {"bash": Path.home() / ".bashrc", "zsh": _zshrc(), "fish": _fish_folder()}
    login = os.path.basename(os.environ.get("SHELL", "bash"))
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
        own = os.environ.get("BASH_COMPLETION_USER_DIR", "").partition(":")[0]
        folder = Path(own or disk.data_home().parent / "bash-completion", "completions")
        paths = [folder / "git-teleport", folder / "git-seed"]
    return paths[0] if all(changes.link(path, script) for path in paths) else None


def install_aliases(changes: SetupChanges, config: Config) -> list[str]:
    """The names that are now ours. One that already means something is left alone."""
    free = [
        name
        for name, command in ALIASES.items()
        if config.get(f"alias.{name}") in (None, command) and not shutil.which(f"git-{name}")
    ]
    for name in free:
        changes.configure(None, f"alias.{name}", ALIASES[name])
    return free


def _zshrc() -> Path:
    return Path(os.environ.get("ZDOTDIR") or Path.home(), ".zshrc")


def _fish_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "fish")
