"""Files of which a commit holds only a part, such as notebooks under nbstripout."""

import hashlib
from collections.abc import Iterable

from git_teleport import disk
from git_teleport.repo.blobs import attributes, hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed

_KEEP_ALL_ELSEWHERE = ("lfs", "annex")


def clean_filters(checkout: Checkout) -> list[str]:
    """Those that are set up here, and might strip a file."""
    config = checkout.config
    return [
        name
        for name in config.subsections("filter")
        if name not in _KEEP_ALL_ELSEWHERE
        and (config.get(f"filter.{name}.clean") or config.get(f"filter.{name}.process"))
    ]


def filtered_files(checkout: Checkout, filters: Iterable[str]) -> list[bytes]:
    if not (pathspecs := [f":(attr:filter={name})" for name in filters]):
        return []
    options = ("-zco", "--exclude-standard", "--", *pathspecs)
    return checkout.git.run("ls-files", *options, ok=(0, 128)).split(b"\0")[:-1]


def without_filter(checkout: Checkout, paths: Iterable[bytes]) -> list[bytes]:
    """Those whose filter is not set up here."""
    here, named = clean_filters(checkout), attributes(checkout.git, list(paths), "filter")
    return [path for path, (name,) in named.items() if name.decode(errors="replace") not in here]


def stripped_among(checkout: Checkout, paths: Iterable[bytes]) -> list[bytes]:
    """Those that a checkout would not give back. What a filter only encrypts is not among them."""
    found = []
    for path, oid in hash_files(checkout.git, list(paths)).items():
        try:
            with checkout.git.start("cat-file", "--filters", b"--path=" + path, oid) as smudging:
                returned = _digest(disk.read_chunks(smudging.stdout))
                smudging.output()
        except GitFailed:
            continue
        with open(checkout.path(path), "rb") as file:
            if returned != _digest(disk.read_chunks(file)):
                found.append(path)
    return found


def _digest(chunks: Iterable[bytes]) -> bytes:
    """Line ends are git's to convert."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk.replace(b"\r", b""))
    return digest.digest()
