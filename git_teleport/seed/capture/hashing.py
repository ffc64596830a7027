"""Turning work tree files into blobs. Git does it, because only git runs every filter."""

import os
import re
import stat
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git, nul_terminated
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.repo.trees import EXECUTABLE, FILE, GITLINK, SYMLINK, Entry
from git_teleport.seed.limits import MAX_RAW_SIZE
from git_teleport.units import KIB, MIB

_LARGE_FILE = 16 * MIB


class Hashed(NamedTuple):
    entries: dict[bytes, Entry | None]  # None for a file that is gone
    converted: list[bytes]  # those whose blob is not the size of the file
    private: list[bytes]


def hash_changes(objects: ObjectStore, changes: Mapping[bytes, Change]) -> Hashed:
    checkout = objects.checkout
    trusts_modes = checkout.config.boolean("core.fileMode", True)
    entries: dict[bytes, Entry | None] = {}
    modes, sizes, private = {}, {}, []
    for path, change in changes.items():
        info = lstat(checkout, path) if change.untracked or change.work_mode else None
        if not change.untracked and change.work_mode is None:
            entries[path] = change.staged
        elif not info or stat.S_ISDIR(info.st_mode):
            is_submodule = info and change.staged and change.staged.mode == GITLINK
            entries[path] = change.staged if is_submodule else None
        elif stat.S_ISLNK(info.st_mode):
            entries[path] = Entry(SYMLINK, objects.write("blob", os.readlink(checkout.path(path))))
        else:
            executable = trusts_modes and info.st_mode & stat.S_IXUSR
            modes[path] = change.work_mode or (EXECUTABLE if executable else FILE)
            sizes[path] = info.st_size
            if not info.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                private.append(path)
    oids = dict(zip(modes, hash_files(checkout.git, list(modes)), strict=True))
    converted = [path for path, oid in oids.items() if objects.size(oid) != sizes[path]]
    if tracked := {path: old for path in converted if (old := changes[path].staged)}:
        oids |= _hash_as_git_add(checkout, tracked)
    entries |= {path: Entry(modes[path], oid) for path, oid in oids.items()}
    return Hashed(entries, converted, private)


def hash_files(git: Git, paths: Sequence[bytes], *options: str, write: bool = True) -> list[str]:
    """A large file is streamed into a pack of its own, from which it can be copied as it is."""
    by_level: dict[str, list[bytes]] = {}
    for path in paths:
        is_dense = write and _is_incompressible(os.path.join(os.fsencode(git.cwd or ""), path))
        by_level.setdefault("0" if is_dense else "1", []).append(path)
    oids: dict[bytes, str] = {}
    for level, group in by_level.items():
        quoted = (re.sub(rb'[\0-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], p) for p in group)
        settings = {"core.safecrlf": "false", "core.bigFileThreshold": str(_LARGE_FILE)}
        settings |= {"pack.compression": level, "core.looseCompression": level}
        hashed = git.with_settings(settings).text(
            "hash-object",
            *(["-w"] if write else []),
            *(*options, "--stdin-paths"),
            stdin=b"".join(b'"%s"\n' % path for path in quoted),
        )
        oids.update(zip(group, hashed.split(), strict=True))
    return [oids[path] for path in paths]


def _is_incompressible(path: bytes) -> bool:
    """Deflating archives, media and model weights is slow, and gains nothing."""
    if (size := os.path.getsize(path)) < _LARGE_FILE:
        return False
    with open(path, "rb") as file:
        sample = b"".join(os.pread(file.fileno(), 16 * KIB, size * n // 8) for n in range(8))
    return len(zlib.compress(sample, 1)) > 0.97 * len(sample)


def exact_bytes(checkout: Checkout, paths: Sequence[bytes]) -> dict[bytes, str]:
    """Blobs of the files as they are on disk, past every filter."""
    return dict(zip(paths, hash_files(checkout.git, paths, "--no-filters"), strict=True))


def only_normalised(checkout: Checkout, converted: Sequence[bytes]) -> list[bytes]:
    """Files whose CRLFs an attribute removes, and no checkout would put back."""
    if not converted or (checkout.config.get("core.autocrlf") or "").lower() == "true":
        return []
    names = ("text", "eol", "filter", "working-tree-encoding", "ident")
    answer = checkout.git.run(
        "check-attr", "-z", "--stdin", *names, stdin=nul_terminated(converted)
    )
    values = answer.split(b"\0")[2::3]
    found = []
    for number, path in enumerate(converted):
        text, eol, *others = values[number * len(names) : (number + 1) * len(names)]
        normalises = eol == b"lf" or (eol != b"crlf" and text in (b"set", b"auto"))
        plain = all(value in (b"unspecified", b"unset") for value in others)
        if (
            normalises
            and plain
            and b"\n" not in path
            and os.path.getsize(checkout.path(path)) <= MAX_RAW_SIZE
        ):
            found.append(path)
    return found


def lstat(checkout: Checkout, path: bytes) -> os.stat_result | None:
    try:
        return os.lstat(checkout.path(path))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def index_info(entries: Mapping[bytes, Entry]) -> bytes:
    """Input for `update-index -z --index-info`."""
    return nul_terminated(b"%o %s\t%s" % (e.mode, e.oid.encode(), p) for p, e in entries.items())


def _hash_as_git_add(checkout: Checkout, staged: Mapping[bytes, Entry]) -> dict[bytes, str]:
    """`git add` spares CRLFs that the index already has, which `hash-object` cannot see."""
    index = disk.temporary_name(disk.private_directory(checkout.state))
    git = checkout.git.with_environment(GIT_INDEX_FILE=str(index)).with_settings(
        {"core.safecrlf": "false", "core.splitIndex": "false", "core.sparseCheckout": "false"}
        | {"core.ignoreStat": "false"}
    )
    try:
        git.run("update-index", "-z", "--index-info", stdin=index_info(staged))
        git.run("update-index", "-z", "--stdin", stdin=nul_terminated(staged))
        listing = git.run("ls-files", "-z", "--stage")
    finally:
        index.unlink(missing_ok=True)
    return {path: oid.decode() for oid, path in re.findall(rb"\d+ (\w+) 0\t([^\0]+)\0", listing)}
