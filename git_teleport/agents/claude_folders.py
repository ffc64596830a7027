"""Where Claude Code keeps what belongs to a directory."""

import codecs
import contextlib
import os
import re
import unicodedata
from pathlib import Path

from git_teleport import caller
from git_teleport.agents import jsonl
from git_teleport.agents.jsonl import as_text

FOLDER_LENGTH = 200


def projects() -> Path:
    return Path(caller.environ().get("CLAUDE_CONFIG_DIR") or caller.home() / ".claude", "projects")


def memory_folder(directory: Path) -> Path:
    memory = projects() / folder_name(str(_main_work_tree(directory))) / "memory"
    # Only the user's own settings: a project's arrive with the work, and could name any folder.
    with contextlib.suppress(OSError):
        text = (projects().parent / "settings.json").read_bytes().removeprefix(codecs.BOM_UTF8)
        chosen = caller.expand_user(as_text(jsonl.parse(text).get("autoMemoryDirectory")))
        memory = Path(chosen) if os.path.isabs(chosen) else memory
    return memory


def _main_work_tree(directory: Path) -> Path:
    """A repository's work trees, and the folders in them, have one memory."""
    top = next((p for p in (directory, *directory.parents) if (p / ".git").exists()), directory)
    with contextlib.suppress(OSError):
        git_dir = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
        return common.parent if common.name == ".git" else common
    return top


def folder_name(directory: str) -> str:
    # The program is JavaScript, whose characters are UTF-16 code units.
    encoded = unicodedata.normalize("NFC", directory).encode("utf-16-le", "surrogatepass")
    units = [int.from_bytes(encoded[at : at + 2], "little") for at in range(0, len(encoded), 2)]
    name = re.sub(r"[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= FOLDER_LENGTH:
        return name
    number, digits = 0, ""
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)  # its magnitude as a signed integer
    while number or not digits:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:FOLDER_LENGTH]}-{digits}"
