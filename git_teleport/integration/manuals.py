"""The manuals, which most installers of Python programs leave where man does not look."""

import os
import shutil
import subprocess
from pathlib import Path

from git_teleport import caller, disk
from git_teleport.integration import shipped
from git_teleport.integration.setup_changes import SetupChanges


def manual_folder() -> Path:
    return disk.data_home().parent / "man"


def found_manual() -> Path | None:
    """The page that 'git teleport --help' would open."""
    if not shutil.which("man"):
        return None
    answer = subprocess.run(
        ["man", "-w", "git-teleport"], env=caller.environ(), capture_output=True, check=False
    )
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
