"""Keeping secrets out of a job's result, which goes to a store and perhaps to a remote."""

import os
import re
from collections.abc import Iterable, Mapping

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.reader import ObjectReader
from git_teleport.repo.trees import GITLINK, Entry, changed_files
from git_teleport.runner.masker import Masker
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.commit_leaks import secrets_committed
from git_teleport.seed.secrets import has_credential_name
from git_teleport.seed.secrets.files import leaks_in
from git_teleport.text import printable

# CI=true is no secret, and is in half the files that a job writes.
_PLAIN_VALUE = re.compile(r"[A-Za-z]{0,7}|[0-9.]{0,7}")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PW|PIN|AUTH|CRED|OTP|SALT|COOKIE", re.I)


class Holdback:
    """A value counts only where a file has it more often than before."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._values = {
            name: value
            for name, value in variables.items()
            if _SECRET_NAME.search(name) or not _PLAIN_VALUE.fullmatch(value)
        }

    def files(self, captured: Capture, began_with: str) -> dict[bytes, str]:
        """The changed files that must stay, and why. `began_with` is a tree."""
        checkout, snapshot = captured.checkout, captured.snapshot
        found: dict[bytes, str] = {}
        for tree in {snapshot.index_tree, snapshot.files_tree} if self._values else ():
            found |= self._between(checkout, began_with, tree)
        return found

    def objection_to_commits(self, captured: Capture, sent: Iterable[str]) -> str | None:
        """To those that the job made."""
        objects, checkout, head = captured.objects, captured.checkout, captured.snapshot.head
        published = (ref for name, ref in captured.refs.items() if name.startswith("refs/remotes/"))
        since = [*sent, *(ref.commit for ref in published if ref.commit)]
        for finding in secrets_committed(objects, head, since) if head else ():
            return f"holds {finding.reason} in {printable(finding.path)}"
        for oid in objects.commits([head], since) if head and self._values else ():
            parent = next(iter(objects.commit(oid).parents), checkout.empty_tree)
            message = objects.read(oid).partition(b"\n\n")[2]
            reasons = [self._gained({}, [message]), *self._between(checkout, parent, oid).values()]
            if reason := next(filter(None, reasons), None):
                return reason
        return None

    def objection_to_artifact(self, checkout: Checkout, path: bytes) -> str | None:
        if has_credential_name(path):
            return "looks like a credential"
        for leak in leaks_in(_on_disk(checkout, path)):
            return f"holds {leak.reason}"
        return self._gained({}, _on_disk(checkout, path)) if self._values else None

    def _between(self, checkout: Checkout, old: str, new: str) -> dict[bytes, str]:
        found = {}
        with ObjectReader(checkout.online) as reader:

            def content(entry: Entry | None) -> Iterable[bytes]:
                return reader.stream(entry.oid) if entry and entry.mode != GITLINK else ()

            for path, before, after in changed_files(checkout.online, old, new):
                had = self._counts(content(before)) if after else {}
                # Under a filter such as LFS's, the content is not in the blob.
                for chunks in (content(after), _on_disk(checkout, path)) if after else ():
                    if path not in found and (reason := self._gained(had, chunks)):
                        found[path] = reason
        return found

    def _gained(self, had: Mapping[str, int], chunks: Iterable[bytes]) -> str | None:
        counts = self._counts(chunks)
        name = next((name for name in counts if counts[name] > had.get(name, 0)), None)
        return name and f"holds the value of {name}; if that is no secret, set it with --var"

    def _counts(self, chunks: Iterable[bytes]) -> dict[str, int]:
        maskers = {name: Masker([value]) for name, value in self._values.items()}
        for chunk in chunks:
            for masker in maskers.values():
                masker.feed(chunk)
        for masker in maskers.values():
            masker.flush()
        return {name: masker.count for name, masker in maskers.items()}


def _on_disk(checkout: Checkout, path: bytes) -> Iterable[bytes]:
    if os.path.isfile(name := checkout.path(path)) and not os.path.islink(name):
        with open(name, "rb") as file:
            yield from disk.read_chunks(file)
