"""A paused merge, rebase, cherry-pick, revert or am: reading its state and putting it back."""

import os
import re
import shutil
from typing import NamedTuple

from git_teleport import disk
from git_teleport.repo.checkout import Checkout

DIRECTORIES = ("rebase-merge", "rebase-apply", "sequencer")
FILES = ("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "SQUASH_MSG")
# Files in most repositories, but refs under reftable.
PSEUDO_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "ORIG_HEAD", "MERGE_AUTOSTASH")
LABELS = "refs/rewritten/"
TODO_LISTS = ("rebase-merge/git-rebase-todo", "rebase-merge/done", "sequencer/todo")
_NAMES_COMMITS = re.compile(
    r"MERGE_HEAD|sequencer/(head|abort-safety)|rebase-\w+/(onto|orig-head|stopped-sha|amend|autostash"
    r"|squash-onto|rewritten(-list|-pending)?|original-commit|abort-safety|update-refs)"
)
_TODO_COMMIT = re.compile(
    rb"^[ \t]*(?:p|pick|revert|r|reword|e|edit|s|squash|f|fixup|d|drop|t|reset|m|merge)[ \t]+"
    rb"(?:-[cC][ \t]+)?([0-9a-f]{4,64})\b(?:[ \t]+([0-9a-f]{4,64})\b)?",
    re.M,
)


class Operation(NamedTuple):
    files: dict[str, bytes]  # by their path in the git directory
    refs: dict[str, str]  # pseudo-refs, a rebase's labels, and the branches that it will move
    commits: tuple[str, ...]

    @property
    def name(self) -> str:
        if "rebase-apply/applying" in self.files:
            return "am"
        if any(name.startswith("rebase-") for name in self.files):
            return "rebase"
        if "REVERT_HEAD" in self.refs or self.files.get("sequencer/todo", b"").startswith(
            b"revert"
        ):
            return "revert"
        if "CHERRY_PICK_HEAD" in self.refs or "sequencer/todo" in self.files:
            return "cherry-pick"
        return "merge"

    @property
    def branch(self) -> str | None:
        """The branch that a rebase returns to."""
        name = self.files.get("rebase-merge/head-name") or self.files.get("rebase-apply/head-name")
        return os.fsdecode(name.strip()) if name and name.startswith(b"refs/") else None

    @property
    def autostashes(self) -> set[str]:
        saved = (text for name, text in self.files.items() if name.endswith("/autostash"))
        named = {self.refs.get("MERGE_AUTOSTASH"), *(os.fsdecode(text.strip()) for text in saved)}
        return {oid for oid in self.commits if oid in named}

    @property
    def new_texts(self) -> dict[str, bytes]:
        """Its files that come from no commit: the mails of an am, or the message of a merge."""
        names = {"am": r"rebase-apply/\d+", "merge": "MERGE_MSG"}.get(self.name, "")
        return {name: text for name, text in self.files.items() if re.fullmatch(names, name)}

    @property
    def branches(self) -> dict[str, str]:
        return {name: oid for name, oid in self.refs.items() if name.startswith("refs/heads/")}


def read_operation(checkout: Checkout) -> Operation | None:
    files = _read_files(checkout)
    picking = PSEUDO_REFS[:2]
    # MERGE_MSG and REBASE_HEAD alone are leftovers.
    if files.keys() <= {"MERGE_MSG", "MERGE_MODE"} and not (
        any((checkout.git_dir / name).exists() for name in picking)
        if checkout.has_ref_files
        else checkout.lookup(picking)
    ):
        return None
    operation = Operation(files, {}, ())
    branches = re.findall(
        r"^refs/heads/.*", os.fsdecode(files.get("rebase-merge/update-refs", b"")), re.M
    )
    names = [*PSEUDO_REFS, *checkout.refs(LABELS), *branches, *filter(None, [operation.branch])]
    refs = checkout.lookup(names)
    named = [
        word.decode()
        for name, content in files.items()
        if _NAMES_COMMITS.fullmatch(name)
        for word in re.findall(rb"\b[0-9a-f]{40,64}\b", content)
    ]
    for name in TODO_LISTS:
        named += [
            w.decode() for pair in _TODO_COMMIT.findall(files.get(name, b"")) for w in pair if w
        ]
    commits = checkout.lookup(f"{word}^{{commit}}" for word in [*refs.values(), *named])
    return Operation(files, refs, tuple(sorted(set(commits.values()))))


def _read_files(checkout: Checkout) -> dict[str, bytes]:
    names = list(FILES)
    for directory in DIRECTORIES:
        if (checkout.git_dir / directory).is_dir():
            names += (f"{directory}/{name}" for name in os.listdir(checkout.git_dir / directory))
    paths = {name: checkout.git_dir / name for name in sorted(names)}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


def own_refs(operation: Operation | None) -> dict[str, str]:
    """The refs that come and go with the operation."""
    refs = operation.refs if operation else {}
    return {name: oid for name, oid in refs.items() if not name.startswith("refs/heads/")}


def write_files(checkout: Checkout, operation: Operation | None) -> None:
    """Replace whatever state files are there."""
    for directory in DIRECTORIES:
        if (checkout.git_dir / directory).exists():
            shutil.rmtree(checkout.git_dir / directory)
    for name in FILES:
        (checkout.git_dir / name).unlink(missing_ok=True)
    for name, content in operation.files.items() if operation else ():
        path = checkout.git_dir / name
        path.parent.mkdir(exist_ok=True)
        with disk.replacing(path, mode=0o666, durable=False) as file:
            file.write(content)
