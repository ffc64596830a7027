"""Finding the sessions that belong to a checkout."""

import contextlib
import heapq
import itertools
from collections.abc import Iterable, Iterator

from git_teleport.model.search import Search
from git_teleport.model.session import Session
from git_teleport.model.status import Status
from git_teleport.progress import Warn, unheard
from git_teleport.repo import identity, remotes, urls
from git_teleport.repo.checkout import Checkout
from git_teleport.session.lines.tips import Tip, is_in_a_line, last_sighting, tips_among
from git_teleport.shapes import Json
from git_teleport.stores.base import Store

_MOST_SEARCHED = 200


class ListedSession(Session):
    """A session as `list` and `show` give it, with what most scripts want at the top."""

    session_url: str | None = None
    current: bool | None = None  # it is the tip of an open line; None if that was not looked at

    @classmethod
    def of(cls, session: Session, store: Store) -> "ListedSession":
        listed = cls(*session)
        listed.session_url = store.session_url(session.id)
        return listed

    @property
    def branch(self) -> str | None:
        return self.work.branch

    @property
    def host(self) -> str:
        return self.work.host

    def _asdict(self) -> Json:
        added = {name: getattr(self, name) for name in ("branch", "host", "session_url", "current")}
        return super()._asdict() | added


def repository_keys(checkout: Checkout, head: str | None, *tips: str | None) -> list[str]:
    """Names that other clones of this repository are likely to share."""
    keys = [f"root:{oid}" for oid in identity.root_commits(checkout, head, *tips)]
    keys += (urls.address(remote.url).key for remote in remotes.remotes_of(checkout))
    return list(dict.fromkeys([f"checkout:{identity.checkout_id(checkout)}", *keys]))


def keys_to_search(checkout: Checkout) -> list[str]:
    keys = repository_keys(checkout, checkout.resolve("HEAD"))
    if not any(key.startswith("url:") for key in keys):
        from git_teleport.seed.marks import Marks

        # With no remote and no first commit yet, only what it has sent can identify it.
        latest = Marks(checkout).latest()
        keys += (f"after:{label}" for label in (latest.lineage[:5] if latest else ()))
    return keys


def sessions_of(store: Store, checkout: Checkout) -> Iterator[Session]:
    """Newest first."""
    found = store.sessions(keys := keys_to_search(checkout))
    if checkout.shallow_commits() or not (first := next(found, None)):
        return by_commits(store, checkout, keys)
    return itertools.chain([first], found)


def recent_sessions(
    store: Store, checkout: Checkout | None, limit: int | None, warn: Warn = unheard
) -> list[ListedSession]:
    """Those of the checkout's repository, or with no checkout, of any."""
    with naming_unreadable(store, warn):
        found = sessions_of(store, checkout) if checkout else store.sessions()
        listed, read = [], []
        for session in found:
            read.append(session)
            if session.status != Status.CLOSED:
                listed.append(ListedSession.of(session, store))
            if len(listed) == limit:
                break
    return _with_tips_marked(listed, read, store, checkout)


def matching_sessions(
    store: Store, checkout: Checkout | None, search: Search, limit: int | None, warn: Warn
) -> list[ListedSession]:
    """Those of `recent_sessions` that match, however old they are."""
    keys = keys_to_search(checkout) if checkout else None
    with naming_unreadable(store, warn), store.one_look():
        found, rivals = store.search(keys, search), list[Session]()
        if checkout and keys and (checkout.shallow_commits() or not any(store.sessions(keys))):
            rivals += by_commits(store, checkout, keys)
            keyless = filter(search.matches, rivals)
            found = heapq.merge(found, keyless, key=lambda each: each.created, reverse=True)
        listed: dict[str, ListedSession] = {}
        for session in (each for each in found if each.status != Status.CLOSED):
            listed[session.id] = ListedSession.of(session, store)
            if len(listed) == limit:
                break
        if oldest := min((s.created for s in listed.values() if is_in_a_line(s)), default=None):
            rivals += itertools.takewhile(lambda s: s.created >= oldest, store.possible_tips(keys))
    unique = {each.id: each for each in rivals}
    return _with_tips_marked(list(listed.values()), unique.values(), store, checkout)


def _with_tips_marked(
    listed: list[ListedSession], newest: Iterable[Session], store: Store, checkout: Checkout | None
) -> list[ListedSession]:
    """No session is older than its ancestors, so the `newest` few show which of them are tips."""
    tips = {tip.id for tip in tips_among(map(Tip.of, filter(is_in_a_line, newest)), {})}
    sighting = last_sighting(checkout, store.location) if checkout else None
    for each in listed:
        each.current = each.id in tips and not (sighting and each.id in sighting.closed)
    return listed


def by_commits(store: Store, checkout: Checkout, keys: list[str]) -> Iterator[Session]:
    """A shallow clone does not know its first commit, and its URL may be an alias or a fork's."""
    keyed = list(itertools.islice(store.sessions(keys), _MOST_SEARCHED))
    recent = [s for s in itertools.islice(store.sessions(), _MOST_SEARCHED) if s not in keyed]
    anchors = {session.id: [a for a in session.work.anchors if a.isalnum()] for session in recent}
    present = checkout.lookup(itertools.chain(*anchors.values())).keys()
    paths = {_path_of(key) for key in keys} - {None} if checkout.shallow_commits() else set()
    keyed += (
        session
        for session in recent
        if present & anchors[session.id]
        or paths.intersection(map(_path_of, session.repository_keys))
    )
    return iter(sorted(keyed, key=lambda session: session.created, reverse=True))


def _path_of(key: str) -> str | None:
    return key.partition("/")[2] if key.startswith("url:") else None


@contextlib.contextmanager
def naming_unreadable(store: Store, warn: Warn) -> Iterator[None]:
    """Warn of each record that a search in this block passes over, whatever it finds."""
    try:
        yield
    finally:
        for session_id, failure in store.unreadable.items():
            warn(f"skipped session {session_id} ('git teleport rm' deletes it): {failure.message}")
