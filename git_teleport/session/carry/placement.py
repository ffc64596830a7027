"""Writing a carried file into a work tree, or a copy of it beside."""

import os
import re
import shutil
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.manifest import is_safe_path
from git_teleport.session.carry import files
from git_teleport.session.carry.inventory import Inventory


def obstacle_to(checkout: Checkout, path: str) -> str | None:
    place = checkout.top / path
    if not is_safe_path(os.fsencode(path)) or "\n" in path:
        return "its name is not safe"
    for folder in (checkout.top / each for each in Path(path).parents[:-1]):
        if folder.is_symlink() or folder.is_file() or (folder / ".git").exists():
            return "it is not in a plain folder of this repository"
    if os.path.lexists(place) and not files.is_regular(place):
        return "it is not a regular file here"
    return "git tracks it here" if checkout.git.run("ls-files", "--", f":(literal){path}") else None


def ignore(checkout: Checkout, path: str) -> bool:
    """Or it would count as work, and go to jobs and colleagues. False if a rule forbids it."""
    if checkout.ignored_among([name := os.fsencode(path)]):
        return True
    rules, rule = (
        checkout.common_dir / "info/exclude",
        b"/" + re.sub(rb"[\\*?[ ]", rb"\\\g<0>", name),
    )
    rules.parent.mkdir(exist_ok=True)
    with open(rules, "ab") as file:
        file.write(b"" if rule in rules.read_bytes().splitlines() else b"\n%s\n" % rule)
    return bool(checkout.ignored_among([name]))


def write(place: Path, content: Path, *, is_executable: bool) -> None:
    """A file that is there keeps its permissions, which a container may need."""
    mode = place.stat().st_mode & 0o777 if place.exists() else 0o700 if is_executable else 0o600
    place.parent.mkdir(parents=True, exist_ok=True)
    with open(content, "rb") as source, disk.replacing(place) as file:
        shutil.copyfileobj(source, file)
        os.fchmod(file.fileno(), mode)


def set_aside(checkout: Checkout, inventory: Inventory, path: str, digest: str) -> Path:
    """Among the copies that stay until the user deletes them."""
    copy = checkout.common_dir / checkout.state.name / "kept" / digest[:8] / path
    disk.private_directory(copy.parent)
    write(copy, inventory.content(digest), is_executable=False)
    return copy
