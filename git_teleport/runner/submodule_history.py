"""Completing a submodule's seed from the history that its host was sent earlier."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import BadSeed, Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.restore.unpack import Unpacked, unpack


@contextlib.contextmanager
def unpack_on(bases: Mapping[str, Path], checkout: Checkout, bundle: Bundle) -> Iterator[Unpacked]:
    """As if the seed were whole. `bases` are by their tips."""
    tags: dict[str, str] = {}
    for tip in bases.keys() & bundle.header.prerequisites:
        tags |= _take(bases[tip], tip, checkout)
    with unpack(checkout, bundle, vouched=True) as unpacked:
        header = unpacked.header._replace(refs=tags | unpacked.header.refs)
        yield unpacked._replace(header=header)


def _take(seed: Path, tip: str, checkout: Checkout) -> dict[str, str]:
    """Returns its tags."""
    try:
        with open(seed, "rb") as file:
            base = Bundle(disk.read_chunks(file))
            tags = {n: oid for n, oid in base.header.refs.items() if n.startswith("refs/tags/")}
            if len(checkout.lookup(needed := {tip, *tags.values()})) < len(needed):
                with unpack(checkout, base, vouched=True) as unpacked:
                    unpacked.quarantine.admit()
            return tags
    except (BadSeed, FileNotFoundError):
        seed.unlink(missing_ok=True)  # so that the next launch sends it
        message = "the history of a submodule was lost on the host; run it again"
        raise Failure("missing_base", message) from None
