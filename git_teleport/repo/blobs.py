"""Turning files into blobs. Git does it, because only git runs every filter.

Another program may be writing the files. Each blob is some state of its file, and a file that has
vanished is left out of the answer.
"""

import contextlib
import os
import re
import stat
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence

from git_teleport.disk import CHUNK_SIZE
from git_teleport.repo.bulk import WORTH_A_PACK, write_objects
from git_teleport.repo.git import Git, GitFailed, nul_terminated
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.pack_format import object_id
from git_teleport.units import KIB, MIB

UNSET = (b"unspecified", b"unset")  # as values of an attribute
_SMALL_FILE, _LARGE_FILE = 100 * KIB, 16 * MIB
_WORTH_HOLDING = 1 * MIB


def store_files(
    objects: ObjectStore, paths: Sequence[bytes], *, filters: bool = True
) -> dict[bytes, str]:
    """Like `hash_files`, but many files go into one pack.

    A tentative store holds much data back until it is kept.
    """
    git = objects.checkout.git
    sizes = {path: _size(git, path) for path in paths}
    if objects.is_tentative and sum(sizes.values()) >= _WORTH_HOLDING:
        git = objects.held().writer
    small = [path for path, size in sizes.items() if size <= _SMALL_FILE]
    oids = _store_together(objects, git, small, filters) if len(small) >= WORTH_A_PACK else {}
    return oids | hash_files(git, [path for path in paths if path not in oids], filters=filters)


def _store_together(
    objects: ObjectStore, git: Git, paths: Sequence[bytes], filters: bool
) -> dict[bytes, str]:
    """Git only names the blobs. Left out are the files whose bytes do not have that name."""
    if filters:  # none should run twice, and git refuses a bad encoding only when it writes
        found = attributes(git, paths, "filter", "working-tree-encoding")
        paths = [path for path, values in found.items() if all(v in UNSET for v in values)]
    oids = hash_files(git, paths, filters=filters, write=False)
    stored, object_format = set[str](), objects.checkout.object_format

    def new_contents() -> Iterator[bytes]:
        for path, oid in oids.items():
            if oid in stored or objects.describe(oid):
                stored.add(oid)
            elif object_id(object_format, "blob", content := _start(git, path)) == oid:
                stored.add(oid)
                yield content

    write_objects(objects.checkout, git, "blob", new_contents())
    return {path: oid for path, oid in oids.items() if oid in stored}


def _start(git: Git, path: bytes) -> bytes:
    """As much of a file as a small one has."""
    with contextlib.suppress(OSError):
        descriptor = os.open(_file(git, path), os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.read(descriptor, _SMALL_FILE)
        finally:
            os.close(descriptor)
    return b""


def hash_files(
    git: Git, paths: Sequence[bytes], *, filters: bool = True, write: bool = True
) -> dict[bytes, str]:
    """A large file is streamed into a pack of its own, from which it can be copied as it is."""
    by_level: dict[str, list[bytes]] = {}
    for path in paths:
        by_level.setdefault("0" if write and _is_incompressible(git, path) else "1", []).append(
            path
        )
    options = [*(["-w"] if write else []), *([] if filters else ["--no-filters"])]
    oids: dict[bytes, str] = {}
    for level, pending in by_level.items():
        settings = {"core.safecrlf": "false", "core.bigFileThreshold": str(_LARGE_FILE)}
        settings |= {"pack.compression": level, "core.looseCompression": level}
        hasher = git.with_settings(settings)
        while pending:
            hashed = _hash_until_failure(hasher, pending, options)
            oids.update(zip(pending, hashed, strict=False))
            if pending := pending[len(hashed) :]:
                culprit, *rest = pending
                named = [b"--path=" + culprit] if filters else []
                if oid := _hash_copy(hasher, culprit, [*options, *named]):
                    oids[culprit] = oid
                pending = [path for path in rest if os.path.isfile(_file(git, path))]
    return oids


def attributes(git: Git, paths: Sequence[bytes], *names: str) -> dict[bytes, list[bytes]]:
    """For each path, the value of each of `names`."""
    if not paths:
        return {}
    answer = git.run("check-attr", "-z", "--stdin", *names, stdin=nul_terminated(paths))
    values, count = answer.split(b"\0")[2::3], len(names)
    return {path: values[n * count : (n + 1) * count] for n, path in enumerate(paths)}


def _hash_until_failure(git: Git, paths: Iterable[bytes], options: Sequence[str]) -> list[str]:
    """Git dies at a file that vanishes, shrinks or is rewritten while it reads."""
    quoted = (re.sub(rb'[\0-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], p) for p in paths)
    listing = b"".join(b'"%s"\n' % path for path in quoted)
    with git.start("hash-object", *options, "--stdin-paths", stdin=listing) as process:
        answers = process.stdout.read()
        with contextlib.suppress(GitFailed):  # any other cause recurs with the copy
            process.output()
    return answers.decode().split("\n")[:-1]


def _hash_copy(git: Git, path: bytes, options: Sequence[str | bytes]) -> str | None:
    """Of a copy, which holds still. None if the file is gone."""
    try:
        descriptor = os.open(_file(git, path), os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return None
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, descriptor)
        if not stat.S_ISREG((info := os.fstat(descriptor)).st_mode):
            return None
        copy = stack.enter_context(tempfile.TemporaryFile(dir=git.environment.get("GIT_DIR")))
        while chunk := os.read(descriptor, min(CHUNK_SIZE, info.st_size - copy.tell())):
            copy.write(chunk)
        copy.seek(0)
        return git.start("hash-object", *options, "--stdin", stdin=copy).output().decode().strip()


def _is_incompressible(git: Git, path: bytes) -> bool:
    """Deflating archives, media and model weights is slow, and gains nothing."""
    if (size := _size(git, path)) < _LARGE_FILE:
        return False
    sample = b""
    with contextlib.suppress(OSError), open(_file(git, path), "rb") as file:
        sample = b"".join(os.pread(file.fileno(), 16 * KIB, size * n // 8) for n in range(8))
    return len(zlib.compress(sample, 1)) > 0.97 * len(sample)


def _size(git: Git, path: bytes) -> int:
    with contextlib.suppress(OSError):
        return os.path.getsize(_file(git, path))
    return 0


def _file(git: Git, path: bytes) -> bytes:
    return os.path.join(os.fsencode(git.cwd or ""), path)
