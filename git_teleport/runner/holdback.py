"""Keeping secrets out of a job's result, which goes to a store and perhaps to a remote."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from git_teleport import disk
from git_teleport.model.result import Result
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.reader import ObjectReader
from git_teleport.repo.trees import GITLINK, Entry, changed_files, parents_of
from git_teleport.runner.masker import Masker
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.commit_leaks import secrets_committed
from git_teleport.seed.manifest import Snapshot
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
        self._masker = Masker(self._values.values())

    def masked(self, result: Result) -> Result:
        """Its words name files and branches, which the job may have named after a value."""
        notes = tuple(map(self._masker.text, result.notes))
        return result._replace(summary=self._masker.text(result.summary), notes=notes)

    def without_names(self, captured: Capture, began: Snapshot | None) -> Capture:
        """With no value in what a seed says besides its files and commits."""
        if not self._values:
            return captured
        snapshot, mask = captured.snapshot, self._masker.text
        if began and self._holds(os.fsencode(snapshot.branch or "")):
            snapshot = snapshot._replace(branch=began.branch)
        is_as_it_came = began and began.operation == snapshot.operation
        if not is_as_it_came and self._is_in_operation(captured, began):
            snapshot = snapshot._replace(operation=None, conflicts=())
        return captured._replace(
            state=captured.state._replace(snapshot=snapshot),
            refs={n: ref for n, ref in captured.refs.items() if not self._is_in_tag(captured, n)},
            left_behind={
                os.fsencode(mask(os.fsdecode(path))): why
                for path, why in captured.left_behind.items()
            },
            notes=tuple(map(mask, captured.notes)),
        )

    def files(self, captured: Capture, began_with: str) -> dict[bytes, str]:
        """The changed files that must stay, and why. `began_with` is a tree."""
        checkout, snapshot = captured.checkout, captured.snapshot
        found: dict[bytes, str] = {}
        for tree in {snapshot.index_tree, snapshot.files_tree} if self._values else ():
            found |= self._between(checkout, began_with, tree)
        return found

    def objection_to_commits(self, captured: Capture, sent: Iterable[str]) -> str | None:
        """To those that the job made."""
        objects, head = captured.objects, captured.snapshot.head
        since = [*sent, *_published(captured)]
        for finding in secrets_committed(objects, head, since) if head else ():
            return f"holds {finding.reason} in {printable(finding.path)}"
        return self._in_commits(captured, [head], since) if head and self._values else None

    def objection_to_artifact(self, checkout: Checkout, path: bytes) -> str | None:
        if has_credential_name(path):
            return "looks like a credential"
        for leak in leaks_in(_on_disk(checkout, path)):
            return f"holds {leak.reason}"
        if not self._values:
            return None
        return self._holds(path) or self._gained({}, _on_disk(checkout, path))

    def _in_commits(self, captured: Capture, tips: Sequence[str], since: list[str]) -> str | None:
        objects, checkout = captured.objects, captured.checkout
        for oid in objects.commits(tips, since):
            parent = next(iter(objects.commit(oid).parents), checkout.empty_tree)
            in_files = self._between(checkout, parent, oid).values()
            if reason := self._holds(_words_of(objects.read(oid))) or next(iter(in_files), None):
                return reason
        return None

    def _is_in_operation(self, captured: Capture, began: Snapshot | None) -> bool:
        if not (operation := captured.snapshot.operation):
            return False
        words = b"\n".join([*operation.files.values(), *map(os.fsencode, operation.refs)])
        since = [*(began.commits if began else ()), *_published(captured)]
        return bool(self._holds(words) or self._in_commits(captured, operation.commits, since))

    def _is_in_tag(self, captured: Capture, name: str) -> bool:
        """Of the refs, a result carries only its branch, and the tags on its commits."""
        if not name.startswith("refs/tags/"):
            return False
        ref = captured.refs[name]
        annotation = _words_of(captured.objects.read(ref.oid)) if ref.commit != ref.oid else b""
        return bool(self._holds(os.fsencode(name) + b"\n" + annotation))

    def _between(self, checkout: Checkout, old: str, new: str) -> dict[bytes, str]:
        found = {}
        with ObjectReader(checkout.online) as reader:

            def content(entry: Entry | None) -> Iterable[bytes]:
                return reader.stream(entry.oid) if entry and entry.mode != GITLINK else ()

            def named(path: bytes) -> str | None:
                """A folder that was there before tells nothing new."""
                folders = (
                    p for p in parents_of(path) if reader.describe(f"{old}:{os.fsdecode(p)}")
                )
                return self._holds(path) and self._gained(self._counts(islice(folders, 1)), [path])

            for path, before, after in changed_files(checkout.online, old, new):
                if not before and (reason := named(path)):
                    found[path] = reason
                had = self._counts(content(before)) if after else {}
                # Under a filter such as LFS's, the content is not in the blob.
                for chunks in (content(after), _on_disk(checkout, path)) if after else ():
                    if path not in found and (reason := self._gained(had, chunks)):
                        found[path] = reason
        return found

    def _holds(self, text: bytes) -> str | None:
        return self._gained({}, [text])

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


def _published(captured: Capture) -> list[str]:
    refs = (ref for name, ref in captured.refs.items() if name.startswith("refs/remotes/"))
    return [ref.commit for ref in refs if ref.commit]


def _words_of(commit_or_tag: bytes) -> bytes:
    """Not its ids and times, in which a short number turns up by chance."""
    header, _, message = commit_or_tag.partition(b"\n\n")
    return b"\n".join([*re.findall(rb"(?m)^(?:author|committer|tagger) (.*)>", header), message])


def _on_disk(checkout: Checkout, path: bytes) -> Iterable[bytes]:
    if (
        os.path.isfile(name := checkout.path(path))
        and not os.path.islink(name)
        and checkout.holds(path)
    ):
        with open(name, "rb") as file:
            yield from disk.read_chunks(file)
