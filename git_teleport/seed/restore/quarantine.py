"""Holding arriving objects apart from the repository's own until they are accepted."""

import contextlib
import hashlib
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from git_teleport import disk
from git_teleport.errors import BadSeed
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import parse_commit
from git_teleport.repo.git import LOW_MEMORY, Git, GitFailed, lines
from git_teleport.repo.held import move_objects
from git_teleport.repo.pack_format import PACK_HEADER_SIZE, pack_header
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.seed import lfs, limits
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.manifest import Manifest
from git_teleport.seed.pack import inspection
from git_teleport.seed.restore.large_deltas import LargeDeltas
from git_teleport.seed.restore.scratch import QUARANTINE, scratch_folder

_INDEX_PACK = ("index-pack", "--stdin", "--fix-thin")


class Quarantine:
    """`view` is the checkout as it would be with the objects admitted."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.size = 0
        self._stack = contextlib.ExitStack()
        self._directory = self._stack.enter_context(
            scratch_folder(checkout.objects_dir, QUARANTINE)
        )
        (self._directory / "pack").mkdir()
        disk.write_file(self._directory / "info/alternates", b"..\n", durable=False)
        self._shallow: set[str] = set()
        self._lfs: dict[str, str] = {}
        self.view = checkout.with_environment(GIT_OBJECT_DIRECTORY=str(self._directory))
        # It finds each pack as that arrives, so one git answers all questions.
        self._reader = self._stack.enter_context(self.view.reading())
        self.objects = self._stack.enter_context(PlumbingObjects(self.view))

    def lookup(self, names: Iterable[str]) -> dict[str, str]:
        """As `Checkout.lookup`, but what git cannot read is missing."""
        return {name: found.oid for name, found in self._reader.describe_each(names).items()}

    def read(self, names: Iterable[str], limit: int = limits.MAX_MANIFEST_SIZE) -> Iterator[bytes]:
        """Small objects that a seed names."""
        for name in names:
            if (content := self._reader.read(name, limit)) is not None:
                yield content
            elif self.objects.describe(name):
                raise BadSeed(f"the seed's metadata is larger than {limit >> 20} MiB")
            else:
                raise BadSeed(f"the seed lacks '{name}'")

    def index(self, bundle: Bundle) -> None:
        checkout = self.checkout
        allowance = limits.unpacked_size_limit(checkout.config)
        git = self.view.online.with_settings(LOW_MEMORY)  # a partial clone may lack a delta's base
        git = git.with_environment(GIT_ALLOC_LIMIT=str(allowance))
        chunks = inspection.inspected(bundle.pack(), checkout.object_format, allowance)
        large = LargeDeltas(chunks, checkout.object_format, self._directory)
        may_lack_bases = checkout.is_partial and bundle.header.prerequisites
        try:
            (self._index_fetching if may_lack_bases else _index)(git, large.rest_of_pack())
            large.apply(git)
        except GitFailed as error:
            raise blame_seed(error) from None
        self.size += bundle.size

    def _index_fetching(self, git: Git, pack: Iterator[bytes]) -> None:
        """index-pack asks the remote for every base, and fails if some are in the pack itself."""
        with tempfile.TemporaryFile(dir=self._directory) as file:
            file.writelines(pack)
            try:
                file.seek(0)
                _index(git, disk.read_chunks(file))
            except GitFailed:
                for leftover in self._directory.glob("pack/tmp_*"):
                    leftover.unlink()
                file.seek(0)
                _index(git, disk.read_chunks(file), ("unpack-objects", "-q"))

    def index_together(self, packs: Sequence[bytes], allowance: int) -> None:
        """Small ones that have been inspected. They become one, which has each object once."""
        end, folder = -self.objects.oid_size, self._directory / "pack"
        count = sum(int.from_bytes(pack[8:PACK_HEADER_SIZE]) for pack in packs)
        joined = b"".join([pack_header(count), *(pack[PACK_HEADER_SIZE:end] for pack in packs)])
        joined += hashlib.new(self.checkout.object_format, joined).digest()
        git = self.view.git.with_settings(LOW_MEMORY)
        git = git.with_environment(GIT_ALLOC_LIMIT=str(allowance))
        try:
            git.run(*_INDEX_PACK, "--strict", stdin=joined)
        except GitFailed:  # it takes no object twice, and stacked branches share some
            for leftover in folder.iterdir():
                leftover.unlink()
            git.run("unpack-objects", "-q", stdin=joined)
            loose = list(self._directory.glob("[0-9a-f][0-9a-f]/*"))
            oids = lines(path.parent.name + path.name for path in loose)
            git.run(
                "pack-objects", "-q", "--non-empty", "--window=0", str(folder / "pack"), stdin=oids
            )
            for path in loose:
                path.unlink()
        self.size += len(joined)

    def take_extras(self, manifest: Manifest) -> None:
        """The commits of a squashed seed, its shallow boundary, and its LFS objects."""
        git = self.view.git
        for content in self.read(manifest.squashed_commits):
            if not re.match(rb"tree [0-9a-f]{40,64}\n", content):
                raise BadSeed("the seed's metadata holds a malformed commit")
            git.run("hash-object", "-w", "--literally", "-t", "commit", "--stdin", stdin=content)
        cut = sorted(set(self.lookup(f"{oid}^{{commit}}" for oid in manifest.shallow).values()))
        parents = [parse_commit(content).parents for content in self.read(cut)]
        present = self.lookup(oid for each in parents for oid in each).keys()
        # Where we have the history, the sender's lack of it changes nothing.
        self._shallow.update(o for o, each in zip(cut, parents, strict=True) if set(each) - present)
        if self._shallow:
            file = self._directory / "info/shallow"
            file.write_bytes(lines(sorted(self._shallow | self.checkout.shallow_commits())))
            self.view = self.view.with_environment(GIT_SHALLOW_FILE=str(file))
        self._lfs |= manifest.lfs
        if manifest.partial and self.checkout.is_partial:
            for pack in self._directory.glob("pack/*.pack"):
                pack.with_suffix(".promisor").touch()

    def admit(self) -> None:
        """Move the objects in. `view` stays usable."""
        lfs.install(self.checkout, self.view.git, self._lfs)
        if self._shallow - self.checkout.shallow_commits():
            with disk.replacing(self.checkout.common_dir / "shallow", mode=0o666) as file:
                file.write(lines(sorted(self._shallow | self.checkout.shallow_commits())))
        move_objects(self._directory, self.checkout.objects_dir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def _index(git: Git, pack: Iterator[bytes], command: Sequence[str] = _INDEX_PACK) -> None:
    with git.start(*command, stdin=subprocess.PIPE) as indexer:
        indexer.feed(pack)
        for _ in pack:  # if git gave up, the inspection has the clearer reason
            pass
        indexer.output()


def blame_seed(error: GitFailed) -> GitFailed | BadSeed:
    if error.code == "disk_full" or re.search("unable to (create|write)|write error", error.stderr):
        return error
    failure = BadSeed("the seed is damaged or incomplete")
    failure.details = error.details
    return failure
