"""The refs of a job's checkout: the user's, and none that an earlier job had."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import disk
from git_teleport.errors import BadSeed, Failure
from git_teleport.model.view import View
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed, Process, lines
from git_teleport.repo.reader import ObjectReader
from git_teleport.repo.refnames import is_valid_ref, short_name
from git_teleport.seed.bundle import Bundle, Header
from git_teleport.seed.restore.quarantine import Quarantine
from git_teleport.text import some_of

_SHOWN = ("refs/heads/", "refs/tags/", "refs/remotes/")
_TAG = re.compile(rb"object (\w+)\ntype commit\n")
_FIELDS = "--format=%(refname) %(objectname) %(symref) %(if)%(HEAD)%(then)*%(end)"


class _Listing(NamedTuple):
    direct: dict[str, str]
    symbolic: dict[str, str]
    current: str | None = None

    @classmethod
    def of(cls, for_each_ref: Process) -> Self:
        rows = [line.split(" ") for line in os.fsdecode(for_each_ref.output()).split("\n") if line]
        direct = {name: oid for name, oid, target, _ in rows if not target}
        symbolic = {name: target for name, _, target, _ in rows if target}
        return cls(direct, symbolic, next((row[0] for row in rows if row[3]), None))


class CheckoutRefs:
    """Call `clear` before the seed is unpacked, and `fill` once its objects are in.

    `packs` has the files that the view names. `own` are the branches that the seed will set.
    """

    def __init__(
        self,
        checkout: Checkout,
        lender: Checkout | None,
        view: View,
        packs: Path,
        own: Collection[str] = (),
    ) -> None:
        self._checkout = checkout
        self._packs = [packs / name for name in view.ref_file_ids or ()]
        self._headers: dict[Path, Header] = {}
        self.notes: list[str] = []
        with checkout.git.start("for-each-ref", _FIELDS) as listing:
            if view.ref_file_ids is None and lender:
                shown = lender.git.start("for-each-ref", _FIELDS, *_SHOWN)
                direct, symbolic, _ = _Listing.of(shown)
            else:
                direct, symbolic = self._sent(), view.symbolic_refs
            self._present = _Listing.of(listing)
        if view.ref_file_ids is None and not lender:  # only a first seed would set these again
            direct = {
                n: o for n, o in self._present.direct.items() if n.startswith("refs/remotes/")
            }
        direct = {name: oid for name, oid in direct.items() if not _clashes(name, own)}
        self._wanted = _Listing(direct, {n: t for n, t in symbolic.items() if t in direct})

    @property
    def branches(self) -> tuple[str, ...]:
        """Their commits."""
        wanted = self._wanted.direct.items()
        return tuple({oid for name, oid in wanted if name.startswith("refs/heads/")})

    def clear(self, bases: Iterable[str], tips: Collection[str]) -> None:
        """`tips` are the branches that the seed will move, whatever they are at."""
        checkout, present, wanted = self._checkout, self._present, self._wanted
        # With these, checking that a seed is complete stops where the lender's history starts.
        pins = {f"refs/teleport/base/{oid}": oid for oid in bases}
        unpinned = dict(pins.items() - present.direct.items())
        here = checkout.lookup(unpinned.values())
        stale = dict(present.direct.items() - (wanted.direct | pins).items())
        stale = {name: oid for name, oid in stale.items() if name not in tips}
        stale |= present.symbolic.items() - wanted.symbolic.items()
        if (current := present.current) and current in present.direct and current not in tips:
            # Detached, its name cannot be in the way of the next branch's.
            checkout.git.run("update-ref", "--no-deref", "HEAD", present.direct[current])
        self._update(f"delete {name}" for name in stale)
        self._update(f"update {n} {oid}" for n, oid in unpinned.items() if oid in here)

    def fill(self, commits: Sequence[str]) -> None:
        """`commits` are the seed's."""
        present, wanted = self._present, self._wanted
        new = dict(wanted.direct.items() - present.direct.items())
        lacking = self._take_packs(set(new.values()), commits) if self._headers and new else set()
        gone = [name for name, oid in new.items() if oid in lacking]
        is_cut = bool(gone and self._checkout.shallow_commits())  # old tags go with old history
        if named := [short_name(n) for n in gone if not (is_cut and n.startswith("refs/tags/"))]:
            self.notes.append(f"it did not see {some_of(named)}, for want of their history")
        self._update(f"update {name} {oid}" for name, oid in new.items() if oid not in lacking)
        for name in gone:
            del wanted.direct[name]
        for name, target in wanted.symbolic.items() - present.symbolic.items():
            if target in wanted.direct:
                self._checkout.git.run("symbolic-ref", name, target)

    def unfilled(self) -> dict[str, str]:
        """In place of `fill`, what the files of the refs that it would set are to hold."""
        present, wanted = self._present, self._wanted
        links = wanted.symbolic.items() - present.symbolic.items()
        found = dict(wanted.direct.items() - present.direct.items())
        found |= {name: f"ref: {target}" for name, target in links}
        return {name: value for name, value in found.items() if is_valid_ref(name)}

    def take_all(self) -> set[str]:
        """Only their objects. Returns those that cannot be had."""
        return self._take_packs(set(self._wanted.direct.values()), ())

    def _sent(self) -> dict[str, str]:
        try:
            self._headers = {path: _header(path) for path in self._packs}
        except (Failure, FileNotFoundError):
            self._discard_packs()
            self.notes.append("it did not see your branches and tags, which were lost there")
        refs = {name: oid for each in self._headers.values() for name, oid in each.refs.items()}
        return {n: oid for n, oid in refs.items() if n.startswith(_SHOWN) and oid.strip("0")}

    def _discard_packs(self) -> None:
        """So that the next launch sends them again."""
        for path in self._packs:
            path.unlink(missing_ok=True)

    def _take_packs(self, oids: set[str], commits: Sequence[str]) -> set[str]:
        """Returns those of `oids` that are still not here."""
        checkout = self._checkout
        if not (lacking := oids - checkout.lookup(oids).keys()):
            return lacking
        with Quarantine(checkout) as quarantine:
            for path, header in self._headers.items():
                own = {*header.refs.values()} - {checkout.null_oid}
                if len(checkout.lookup(own)) < len(own):
                    self._index(quarantine, path)
            gaps = ["--missing=allow-any"] if checkout.is_partial else []
            options = ("--objects", "--quiet", *gaps, "--stdin", "--not", "--all")
            revisions = lines([*lacking, *(f"^{oid}" for oid in commits)])
            try:
                quarantine.view.git.run("rev-list", *options, stdin=revisions)
            except GitFailed:  # the history here is cut short of what the packs rest on
                return lacking - self._take_tags(quarantine, lacking)
            quarantine.admit()
            return set()

    def _take_tags(self, quarantine: Quarantine, oids: set[str]) -> set[str]:
        """Those of `oids` that are tags of commits which are here."""
        with ObjectReader(quarantine.view.git) as reader:
            contents = {oid: reader.read(oid) or b"" for oid in oids}
        tagged = {oid: m[1].decode() for oid in oids if (m := _TAG.match(contents[oid]))}
        here = self._checkout.lookup(tagged.values())
        for oid in (taken := {oid for oid in tagged if tagged[oid] in here}):
            options = ("-w", "-t", "tag", "--literally", "--stdin")
            self._checkout.git.run("hash-object", *options, stdin=contents[oid])
        return taken

    def _index(self, quarantine: Quarantine, path: Path) -> None:
        try:
            quarantine.index(Bundle(disk.chunks_of(path)))
        except (BadSeed, FileNotFoundError):
            self._discard_packs()

    def _update(self, commands: Iterable[str]) -> None:
        if script := lines(commands):
            self._checkout.git.run("update-ref", "--no-deref", "--stdin", stdin=script)


def _header(path: Path) -> Header:
    with open(path, "rb") as file:
        return Bundle(disk.read_chunks(file)).header


def _clashes(name: str, others: Collection[str]) -> bool:
    return any(f"{name}/".startswith(f"{o}/") or o.startswith(f"{name}/") for o in others)
