"""Giving a job's checkout the ignore rules and attributes that are in no commit."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.model.view import View
from git_teleport.repo.checkout import Checkout
from git_teleport.runner.rescue import Rescue

UNTRACKED = ("ls-files", "-zo", "--exclude-standard")


def ignoring(path: bytes) -> bytes:
    """The rule for just that path."""
    return b"/" + b"".join(
        b"?" if byte in b"\r\n" else b"\\%c" % byte if byte in b"\\*?[ " else b"%c" % byte
        for byte in path
    )


def install(git_dir: Path, view: View) -> dict[str, str]:
    """For a new repository. Returns the settings that put the user's rules for the host's."""
    if not view.ignore:
        return {}
    _write(git_dir / "info/attributes", view.attributes)
    _write(defaults := git_dir / "info/default-attributes", view.default_attributes)
    return {"core.excludesFile": os.devnull, "core.attributesFile": str(defaults)}


def write_excludes(
    git_dir: Path, view: View, lender: Checkout | None, paths: Iterable[bytes]
) -> None:
    rules = view.ignore.get(".", "").encode(errors="surrogateescape")
    if not view.ignore and lender and (own := lender.common_dir / "info/exclude").is_file():
        rules = own.read_bytes()
    content = b"\n".join([rules, *map(ignoring, paths), b""])
    disk.write_file(git_dir / "info/exclude", content, durable=False)


@contextlib.contextmanager
def in_submodules(top: Path, view: View, rescue: Rescue, *, gain_files: bool) -> Iterator[None]:
    """Write their rules. With `gain_files`, the block puts earlier jobs' files back in them.

    What is then untracked, and was not before, is an earlier job's, and goes to `rescue`.
    """
    watched = []
    for path, rules in view.ignore.items():
        link = (top / path).resolve() / ".git"
        if not (link.is_relative_to(top) and link.is_file()):
            continue
        git_dir = link.parent / os.fsdecode(link.read_bytes().removeprefix(b"gitdir: ").strip())
        file, wanted = git_dir / "info/exclude", rules.encode(errors="surrogateescape")
        if gain_files or not file.is_file() or file.read_bytes() != wanted:
            inner = Checkout.at(link.parent)
            watched.append((path, inner, inner.git.run(*UNTRACKED).split(b"\0")))
            _write(file, rules)
    yield
    for path, inner, before in watched:
        bared = set(inner.git.run(*UNTRACKED).split(b"\0")).difference(before)
        rescue.within(os.fsencode(path)).files(inner, bared)


def _write(path: Path, text: str) -> None:
    disk.write_file(path, text.encode(errors="surrogateescape"), durable=False)
