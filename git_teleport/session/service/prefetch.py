"""Fetching what a `resume` or `sync` would have to download."""

from collections.abc import Iterator

from git_teleport.errors import Failure
from git_teleport.model.carried import Carried
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.positions import Positions
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.session.lines.tips import Sighting, Tip, descent_of
from git_teleport.stores.ahead import FetchedAhead
from git_teleport.stores.base import Store
from git_teleport.units import MIB

# Such a failure is no reason to leave the others, and may pass once a folder has synced.
OF_ONE_SESSION = ("not_found", "bad_record", "corrupt_file", "unsupported_format")
_ROOM = 256 * MIB


def prefetch(checkout: Checkout, store: Store, sighting: Sighting) -> dict[str, Session]:
    """The tips that are news, newest first while there is room. Returns the records it read."""
    ahead, tips = FetchedAhead(checkout.shared_state), list(_untaken(checkout, sighting))
    room, read = checkout.config.size("teleport.watch.cacheSize", _ROOM), {}
    ahead.keep_only([tip.id for tip in tips] if room else ())
    failures = []
    for tip in tips if room else ():
        try:
            if not ahead.has(tip.id):
                read[tip.id] = session = store.session(tip.id)
                wanted = _files_of(checkout, session) if session.work.size <= room else ()
                ahead.add(tip.id, {name: store.read_file(name) for name in wanted}, room)
        except Failure as failure:
            if failure.code not in OF_ONE_SESSION:
                raise
            failures.append(failure)
    for first in (*failures, *store.unreadable.values()):
        raise first
    return read


def _untaken(checkout: Checkout, sighting: Sighting) -> Iterator[Tip]:
    versions = [each.version for each in Positions(checkout).recorded().values()]
    shared = SharedSeeds(checkout)
    for tip in sighting.tips:
        has_been_here = shared.path(tip.id).exists() or any(map(tip.point.is_within, versions))
        if not (has_been_here or tip.ends_line or tip.id in sighting.closed):
            yield tip


def _files_of(checkout: Checkout, session: Session) -> list[str]:
    """A base holds history, which is wanted only if it is not here."""
    session.check_supported()
    context, tips = session.session_context, session.work.base_tips
    present = checkout.lookup(filter(str.isalnum, tips))
    needless = {
        name for name, tip in zip(context.base_file_ids, tips, strict=False) if tip in present
    }
    carried = session.section(Carried)
    names = [
        context.seed_bundle_file_id,
        *context.base_file_ids,
        session.transcript and session.transcript.file_id,
        *(base.file_id for base in descent_of(session).bases),
        carried and carried.history_file_id,
        *(file.file_id for file in (carried.files.values() if carried else ())),
    ]
    return [name for name in names if name and name not in needless]
