"""Finding the sessions that belong to a checkout."""

import contextlib
import itertools
from collections.abc import Iterator

from git_teleport.errors import Failure, NotFound
from git_teleport.model.session import Session
from git_teleport.progress import Warn, unheard
from git_teleport.repo import identity, remotes, urls
from git_teleport.repo.checkout import Checkout
from git_teleport.shapes import Json
from git_teleport.stores.base import Store

_MOST_SEARCHED = 200


class ListedSession(Session):
    """A session as `list` and `show` give it, with what most scripts want at the top."""

    session_url: str | None = None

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
        added = {name: getattr(self, name) for name in ("branch", "host", "session_url")}
        return super()._asdict() | added


def repository_keys(checkout: Checkout, head: str | None, *tips: str | None) -> list[str]:
    """Names that other clones of this repository are likely to share."""
    keys = [f"root:{oid}" for oid in identity.root_commits(checkout, head, *tips)]
    keys += (urls.address(remote.url).key for remote in remotes.remotes_of(checkout))
    return list(dict.fromkeys([f"checkout:{identity.checkout_id(checkout)}", *keys]))


def sessions_of(store: Store, checkout: Checkout) -> Iterator[Session]:
    """Newest first."""
    head = checkout.resolve("HEAD")
    keys = repository_keys(checkout, head)
    if not any(key.startswith("url:") for key in keys):
        from git_teleport.seed.marks import Marks

        # With no remote and no first commit yet, only what it has sent can identify it.
        latest = Marks(checkout).latest()
        keys += (f"after:{label}" for label in (latest.lineage[:5] if latest else ()))
    found = store.sessions(keys)
    if checkout.shallow_commits() or not (first := next(found, None)):
        return _by_commits(store, checkout, keys)
    return itertools.chain([first], found)


def recent_sessions(
    store: Store, checkout: Checkout | None, limit: int | None, warn: Warn = unheard
) -> list[ListedSession]:
    """Those of the checkout's repository, or with no checkout, of any."""
    with naming_unreadable(store, warn):
        found = sessions_of(store, checkout) if checkout else store.sessions()
        return [ListedSession.of(session, store) for session in itertools.islice(found, limit)]


def newest_to_resume(store: Store, checkout: Checkout | None) -> Session:
    """The newest sent session, preferring those that another checkout sent.

    What someone else has shared is resumed only by its id.
    """
    here = identity.checkout_id(checkout) if checkout else None
    candidates = sessions_of(store, checkout) if checkout else store.sessions()
    own = None
    for session in candidates:
        if session.kind == "send" and not session.is_shared:
            if session.work.checkout_id != here:
                return session
            own = own or session
    if own:
        return own
    if others := store.other_keys():
        raise Failure(
            "wrong_key",
            "no work was sent with your key; the store has sessions under these others",
            hint="run 'git teleport key export' where the work is, and 'key import --force' here",
            details=sorted(others),
        )
    raise NotFound(
        f"'{store.location}' has no sent work" + (" for this repository" if checkout else ""),
        hint="run 'git teleport send' where the work is, with the same store on both sides",
    )


def _by_commits(store: Store, checkout: Checkout, keys: list[str]) -> Iterator[Session]:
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
