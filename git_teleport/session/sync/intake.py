"""What a sync takes. Small seeds are unpacked together, by one git and into one pack."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.session import Session
from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.restore.unpack import Unpacked, unpack, unpack_together
from git_teleport.session.lines.shared import LARGEST
from git_teleport.session.lines.tips import Tip
from git_teleport.session.seeds import SeedCopy, seeds_to_resume
from git_teleport.stores.base import Store
from git_teleport.units import KIB

_SMALL = 256 * KIB


class Intake:
    def __init__(self, checkout: Checkout, store: Store, progress: Progress) -> None:
        self._checkout, self._store, self._progress = checkout, store, progress
        self.session = functools.cache(store.session)
        self._fetched: dict[str, IO[bytes]] = {}
        self._unpacked: dict[str, Unpacked] = {}

    @contextlib.contextmanager
    def receiving(self, tips: Sequence[Tip]) -> Iterator[None]:
        """Whatever goes wrong here happens again in `opened`, to the one line that it is about."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._fetched.clear)
            stack.callback(self._unpacked.clear)
            small: dict[str, bytes] = {}
            with contextlib.suppress(Failure, OSError):
                for tip in tips if len(tips) > 1 else ():
                    file = stack.enter_context(self._spool())
                    session = self.session(tip.id)
                    for chunk in seeds_to_resume(self._store, session, self._progress)[-1].chunks():
                        file.write(chunk)
                    self._fetched[tip.id] = file
                    if file.tell() <= _SMALL:
                        small[tip.id] = b"".join(_from_the_start(file))
            with contextlib.suppress(Failure, OSError):
                if len(small) > 1:
                    self._unpacked |= stack.enter_context(unpack_together(self._checkout, small))
            yield

    @contextlib.contextmanager
    def opened(self, session: Session) -> Iterator[tuple[Unpacked, bytes | None]]:
        """With the seed itself, if that is small enough to keep."""
        *bases, own = seeds_to_resume(self._store, session, self._progress)
        if file := self._fetched.get(session.id):
            own = own._replace(chunks=functools.partial(_from_the_start, file))
        if unpacked := self._unpacked.get(session.id):
            yield unpacked, b"".join(own.chunks())
            return
        seed = SeedCopy(own, LARGEST)
        with unpack(self._checkout, Bundle(seed.chunks()), bases) as unpacked:
            yield unpacked, seed.content

    def _spool(self) -> IO[bytes]:
        folder = disk.private_directory(self._checkout.shared_state)
        return tempfile.SpooledTemporaryFile(_SMALL, dir=str(folder))


def _from_the_start(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    yield from disk.read_chunks(file)
