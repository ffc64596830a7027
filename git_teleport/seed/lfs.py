"""Git LFS objects, which a repository keeps beside its own."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import BadSeed
from git_teleport.repo.blobs import hash_files, store_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git, lines
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import ObjectReader, stream_blob

LONGEST_POINTER = 1024
_POINTER = re.compile(
    rb"^version https://git-lfs[^\n]+\n(?:ext-[^\n]+\n)*oid sha256:([0-9a-f]{64})\n", re.M
)


def is_used(checkout: Checkout) -> bool:
    return (storage(checkout) / "objects").is_dir()


def take(objects: ObjectStore, staged: Sequence[bytes], *walks: Iterable[str]) -> dict[str, str]:
    """Store as blobs the LFS objects that are here and that any of the revision walks point to.

    `git lfs prune` deletes those that only the index needs. Cleaning the `staged` files again
    brings them back.
    """
    checkout = objects.checkout
    paths = {oid: _path(checkout, oid) for oid in _pointed_to(checkout, walks)}
    if not all(map(Path.is_file, paths.values())):
        hash_files(checkout.git, staged, write=False)
    files = {os.fsencode(path): oid for oid, path in paths.items() if path.is_file()}
    blobs = store_files(objects, list(files), filters=False)
    return {files[path]: blob for path, blob in blobs.items()}


def save(checkout: Checkout, folder: Path, revisions: Iterable[str]) -> None:
    """Put the objects that the revisions point to out of the reach of `git lfs prune`."""
    for oid in _pointed_to(checkout, [revisions]) if is_used(checkout) else ():
        if (path := _path(checkout, oid)).is_file():
            _link_or_copy(path, disk.private_directory(folder) / oid)


def put_back(checkout: Checkout, folder: Path) -> None:
    for saved in folder.glob("[0-9a-f]*"):
        if not (path := _path(checkout, saved.name)).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _link_or_copy(saved, path)


def object_behind(checkout: Checkout, content: bytes) -> Path | None:
    """The file that `content` points to, if it is a pointer and the file is here."""
    pointer = _POINTER.match(content)
    return path if pointer and (path := _path(checkout, pointer[1].decode())).is_file() else None


def install(checkout: Checkout, git: Git, blobs: Mapping[str, str]) -> None:
    for oid, blob in blobs.items():
        if (path := _path(checkout, oid)).exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with disk.replacing(path, mode=0o644) as file:
            for chunk in stream_blob(git, blob):
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != oid:
                raise BadSeed(f"the seed's LFS object {oid} has other content")


def storage(checkout: Checkout) -> Path:
    return checkout.common_dir / (checkout.config.get("lfs.storage") or "lfs")


def _path(checkout: Checkout, oid: str) -> Path:
    return storage(checkout) / "objects" / oid[:2] / oid[2:4] / oid


def _pointed_to(checkout: Checkout, walks: Iterable[Iterable[str]]) -> list[str]:
    found: set[bytes] = set()
    for revisions in walks:
        small = checkout.git.text(
            "rev-list",
            *("--objects", "--no-object-names", "--missing=allow-any", "--stdin"),
            *(f"--filter=blob:limit={LONGEST_POINTER}", "--filter=object:type=blob"),
            stdin=lines(revisions),
        )
        with ObjectReader(checkout.git) as reader:
            for oid in small.split():
                found.update(_POINTER.findall(reader.read(oid) or b""))
    return sorted(map(bytes.decode, found))


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        with open(source, "rb") as file, disk.replacing(target, mode=0o644) as copy:
            copy.writelines(disk.read_chunks(file))
