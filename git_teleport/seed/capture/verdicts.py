"""What the search for secrets found in each commit, so that none is read twice.

A verdict says what a commit adds to its parents. What is pushed or allowed is applied afterwards,
so only a change to the rules, or to where a shallow history ends, outdates one.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Finding
from git_teleport.repo.checkout import Checkout

_RULES = ("secrets/*.py", "capture/*leaks.py")
_MOST_HISTORIES = 64
_MOST_UNUSED = 5000


class Verdicts:
    def __init__(self, clean_histories: list[str], commits: dict[str, list[Finding]]) -> None:
        self.clean_histories = clean_histories  # tips with no secret at all beneath them
        self.is_changed = False
        self._unused, self._used = commits, dict[str, list[Finding]]()

    def get(self, key: str) -> list[Finding] | None:
        if key in self._unused:
            self._used[key] = self._unused.pop(key)
        return self._used.get(key)

    def add(self, key: str, found: list[Finding]) -> None:
        self._used[key], self.is_changed = found, True

    def add_clean_histories(self, tips: Iterable[str]) -> None:
        """They stand for every verdict that was just used, and spare the next walk."""
        self.clean_histories = [*self.clean_histories[-_MOST_HISTORIES:], *tips]
        self._used, self.is_changed = {}, True

    def worth_keeping(self) -> dict[str, list[Finding]]:
        return dict(list(self._unused.items())[-_MOST_UNUSED:]) | self._used


@contextlib.contextmanager
def remembered(checkout: Checkout) -> Iterator[Verdicts]:
    """Saved even if the search is interrupted. The file quotes no secret, and may be deleted."""
    path, edition = checkout.shared_state / "searched-commits", _edition(checkout)
    verdicts = _load(path, edition)
    try:
        yield verdicts
    finally:
        if verdicts.is_changed:
            commits = {
                key: [(os.fsdecode(each.path), each.reason, each.line) for each in found]
                for key, found in verdicts.worth_keeping().items()
            }
            document = json.dumps({edition: [verdicts.clean_histories, commits]})
            with contextlib.suppress(OSError):
                disk.write_file(path, document.encode(), durable=False)


def _load(path: Path, edition: str) -> Verdicts:
    try:
        histories, commits = json.loads(path.read_bytes())[edition]
        findings = {
            key: [Finding(os.fsencode(name), reason, line) for name, reason, line in found]
            for key, found in commits.items()
        }
        return Verdicts(histories, findings)
    except (OSError, ValueError, LookupError, TypeError):
        return Verdicts([], {})


def _edition(checkout: Checkout) -> str:
    """From the rules' own source, so that nobody has to remember to raise a number."""
    digest = hashlib.sha256(" ".join(sorted(checkout.shallow_commits())).encode())
    for pattern in _RULES:
        for source in sorted(Path(__file__).parents[1].glob(pattern)):
            digest.update(source.read_bytes())
    return digest.hexdigest()
