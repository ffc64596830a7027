"""Which sessions a search finds. A hub and its clients both decide it here."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.session import Session
from git_teleport.model.status import Status
from git_teleport.model.work import Work
from git_teleport.repo import urls
from git_teleport.text import printable

LONGEST_SEARCH = 200
STATES = tuple(str(each) for each in Status if each != Status.CLOSED)
_SEARCHED_LENGTH = 1000  # of each field


class Search(NamedTuple):
    """Sessions that have every word of `text`, and any of the `states`."""

    text: str = ""
    states: tuple[str, ...] = ()

    @classmethod
    def checked(cls, text: str | None, states: Iterable[str] = ()) -> "Search":
        search = cls(text or "", tuple(dict.fromkeys(states)))
        if len(search.text) > LONGEST_SEARCH:
            message = f"a search may have at most {LONGEST_SEARCH} characters"
            raise Failure("bad_search", message, hint="give a few words of what you look for")
        for state in set(search.states).difference(STATES):
            message = f"'{printable(state[:40])}' is not a session's state"
            raise Failure("bad_search", message, hint=f"choose among {', '.join(STATES)}")
        return search

    @property
    def words(self) -> list[str]:
        return list(dict.fromkeys(_folded(" ".join(self.text.split())).split()))

    @property
    def narrows(self) -> bool:
        return bool(self.words or self.states)

    def matches(self, session: Session) -> bool:
        if self.states and session.status not in self.states:
            return False
        label = label_of(session)
        return all(word in label for word in self.words)


def label_of(session: Session) -> str:
    """All that is searched: its id, title, repository and branches."""
    outcomes = session.session_context.outcomes[:1]
    landings = [name for each in outcomes for name in each.git_info.branches[:1]]
    work = session.work
    fields = (session.id, session.title, repository_of(session, work), work.branch, *landings)
    return " ".join(_folded(each[:_SEARCHED_LENGTH]) for each in fields if each)


def repository_of(session: Session, work: Work) -> str:
    """For people. A script's job has only its source."""
    sources = (urls.address(each.url).path for each in session.session_context.sources)
    return work.repository_name or next(sources, "").rpartition("/")[2]


def _folded(text: str) -> str:
    """Without case or Unicode form, and with nothing in it that a database could not hold."""
    folded = unicodedata.normalize("NFKC", printable(text)).casefold()
    return unicodedata.normalize("NFKC", folded)
