"""Carrying git pathspecs from where they were typed to where git will match them."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed

_MAGIC = re.compile(r"(:\([^)]*\)|:[/!^]*:?)?(.*)", re.S)


def from_top(checkout: Checkout, pathspec: str) -> str:
    """A pathspec that was typed in the current directory."""
    magic, pattern = _split_magic(pathspec)
    if "top" in magic or "/" in magic:
        return pathspec
    folder, name = os.path.split(absolute := os.path.abspath(caller.directory() / pattern))
    for candidate in (absolute, os.path.join(os.path.realpath(folder), name)):
        relative = os.path.relpath(candidate, checkout.top)
        if pathspec and relative.split("/")[0] != "..":
            return magic + relative
    raise Failure(
        "bad_pathspec",
        f"'{pathspec}' is outside the repository",
        hint=f"name a path under '{checkout.top}'",
    )


def within(folder: str, pathspec: str) -> Iterator[str]:
    """What is left of a pathspec to match once `folder` has been."""
    magic, pattern = _split_magic(pathspec)
    if pattern.startswith(prefix := f"{folder}/"):
        yield magic + (pattern.removeprefix(prefix) or ".")
    if "literal" in magic:
        return
    crossing = "**" if "glob" in magic else "*"  # what may match a slash
    for end in range(1, len(pattern) + 1):
        start, rest = pattern[:end], pattern[end:]
        is_deep_enough = crossing in start or start.count("/") == prefix.count("/")
        if is_deep_enough and fnmatch.fnmatchcase(prefix, start):
            if start.endswith(crossing):
                yield magic + crossing + rest
            elif start.endswith("/") and rest:
                yield magic + rest


def matching(
    checkout: Checkout, head: str | None, pathspecs: Sequence[str], *, ignored: bool
) -> set[bytes]:
    """Among the files in HEAD, the index and the work tree."""
    if not pathspecs:
        return set()
    options = [] if ignored else ["--exclude-standard"]
    options += [f"--with-tree={head}"] if head else []
    try:
        listing = checkout.git.run("ls-files", "-z", "-co", *options, "--", *pathspecs)
    except GitFailed as error:
        raise Failure(
            "bad_pathspec",
            "a path to include or exclude is not valid",
            hint="see 'pathspec' in 'git help glossary'",
            details=error.details,
        ) from None
    return set(listing.split(b"\0")[:-1])


def _split_magic(pathspec: str) -> tuple[str, str]:
    match = _MAGIC.fullmatch(pathspec)
    assert match
    return match[1] or "", match[2]
