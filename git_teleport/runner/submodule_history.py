"""Completing a submodule's seed from the history that its host was sent earlier."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import BadSeed, Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines
from git_teleport.runner.shallow import deepen
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.restore.unpack import Unpacked, unpack


@contextlib.contextmanager
def unpack_on(bases: Mapping[str, Path], checkout: Checkout, bundle: Bundle) -> Iterator[Unpacked]:
    """As if the seed were whole. `bases` are by their tips."""
    tags: dict[str, str] = {}
    for tip in bases.keys() & bundle.header.prerequisites:
        tags |= _take(bases[tip], tip, checkout)
        _delete_other_tags(checkout, tags | bundle.header.refs)
    with unpack(checkout, bundle, vouched=True) as unpacked:
        header = unpacked.header._replace(refs=tags | unpacked.header.refs)
        yield unpacked._replace(header=header)


def _delete_other_tags(checkout: Checkout, wanted: Mapping[str, str]) -> None:
    """Those of an earlier job. A restore only adds tags."""
    stale = [n for n, ref in checkout.refs("refs/tags/").items() if wanted.get(n) != ref.oid]
    if stale:
        checkout.git.run("update-ref", "--stdin", stdin=lines(f"delete {n}" for n in stale))


def _take(seed: Path, tip: str, checkout: Checkout) -> dict[str, str]:
    """Returns its tags."""
    try:
        with open(seed, "rb") as file:
            base = Bundle(disk.read_chunks(file))
            tags = {n: oid for n, oid in base.header.refs.items() if n.startswith("refs/tags/")}
            needed, leading = {tip, *tags.values()}, base.leading_manifest()
            is_deeper = checkout.shallow_commits().difference(leading.shallow if leading else ())
            if is_deeper or len(checkout.lookup(needed)) < len(needed):
                with unpack(checkout, base, vouched=True) as unpacked:
                    unpacked.quarantine.admit()
                deepen(checkout)
            return tags
    except (BadSeed, FileNotFoundError):
        seed.unlink(missing_ok=True)  # so that the next launch sends it
        message = "the history of a submodule was lost on the host; run it again"
        raise Failure("missing_base", message) from None
