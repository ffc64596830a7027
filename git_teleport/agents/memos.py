"""Memos: a conversation's plan, and its agent's memory of the repository.

Unlike a transcript, they are rewritten in place, and on both machines. So each travels with the
digests of its earlier versions, and this machine keeps the versions that came or went.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from git_teleport import disk
from git_teleport.agents import redaction
from git_teleport.agents.archive import Memo
from git_teleport.agents.arrival import Arrival
from git_teleport.errors import Failure
from git_teleport.model.memo import PlacedMemo
from git_teleport.repo.git import Git, GitFailed
from git_teleport.units import MIB, format_size

MAX_SIZE = 8 * MIB
_MOST_VERSIONS = 50
_INDEX = "memory/MEMORY.md"  # a list, with a line for each of the other files


def read_memos(paths: Mapping[str, Path]) -> dict[str, bytes]:
    if sum(path.stat().st_size for path in paths.values()) > MAX_SIZE:
        raise Failure(
            "too_large",
            f"the plan and memory files hold more than {format_size(MAX_SIZE)}",
            hint="make them smaller; or leave them behind with --no-memory",
            details=sorted({str(path.parent) for path in paths.values()}),
        )
    return {name: path.read_bytes() for name, path in paths.items()}


def departing(name: str, path: Path, content: bytes, *, redact: bool) -> Memo:
    leaving = redaction.masked(content) if redact else content
    versions = _Versions(path)
    versions.add(leaving)
    # A masked copy does not continue the original, or its return would replace that.
    earlier = (each for each in versions.digests[1:] if not (redact and each == _digest(content)))
    return Memo(name, leaving, tuple(earlier))


def place_memos(arrival: Arrival, directory: Path, *, is_own: bool) -> Iterator[PlacedMemo]:
    """Memory instructs every later conversation, so another person's is only set aside."""
    agent, conversation_id, parts, memos = arrival
    folders = agent.memo_folders(directory)
    plans = agent.plan_names(parts[0].path) if memos else None
    # Only then was a missing file deleted on purpose. Plans expire, and whole folders get lost.
    is_tended = "memory" in folders and folders["memory"].is_dir()
    for memo in memos:
        kind, _, name = memo.name.partition("/")
        belongs = is_own if kind == "memory" else bool(plans and plans.fullmatch(name))
        folder, aside = folders.get(kind), agent.aside(conversation_id) / memo.name
        if not (belongs and folder and _is_plain_file_or_absent(folder, name)):
            yield PlacedMemo(memo.name, _set_aside(aside, memo.content), "aside")
        elif (
            placed := _place(memo, folder / name, is_tended and kind == "memory")
        ).outcome == "conflict":
            yield placed._replace(path=_set_aside(aside, memo.content))
        else:
            yield placed


def notice_of(placed: Sequence[PlacedMemo], *, is_own: bool) -> str:
    """For the agent, which knows these files by their paths on the other machine."""
    lines = [
        f"The plan is now {each.path}."
        for each in placed
        if each.name.startswith("plans/") and each.outcome not in ("conflict", "aside")
    ]
    lines += (
        f"{each.name} was changed on both machines. The other one's version is {each.path}."
        for each in placed
        if each.outcome == "conflict"
    )
    if aside := sorted({os.path.dirname(each.path) for each in placed if each.outcome == "aside"}):
        lines.append(f"Notes that came with it are in {', '.join(aside[:5])}.")
        if not is_own:
            lines.append("They are another person's: save none to memory unless the user asks.")
    return "".join(f"\n{line}" for line in lines)


def _place(memo: Memo, target: Path, stays_deleted: bool) -> PlacedMemo:
    versions, arriving = _Versions(target), _digest(memo.content)
    here = target.read_bytes() if target.exists() else None
    placed = PlacedMemo(memo.name, str(target), "kept")
    if here == memo.content:
        versions.add(here, memo.earlier)
        return placed
    is_continued = here is not None and _digest(here) in memo.earlier
    # After a revert each side has had the other's version, and the longer history is the later.
    is_later = is_continued and len(memo.earlier) >= len(versions.digests)
    if arriving in versions.digests and not is_later and (here is not None or stays_deleted):
        return placed
    if here is None or is_continued:
        content, placed = (
            memo.content,
            placed._replace(outcome="new" if here is None else "updated"),
        )
    elif (merged := _merged(memo, here, versions.first_kept(memo.earlier))) is None:
        return placed._replace(outcome="conflict")
    else:
        content, placed = merged, placed._replace(outcome="merged")
    if here is not None:
        versions.add(here)  # so that nothing which was here is gone
    disk.write_file(target, content)
    versions.add(memo.content, memo.earlier)
    versions.add(content)
    return placed


def _merged(memo: Memo, here: bytes, base: bytes | None) -> bytes | None:
    if memo.name == _INDEX:
        return _merged_list(here, base or b"", memo.content)
    if base is None:
        return None
    with disk.scratch_directory(disk.cache_home()) as scratch:
        for name, content in (("here", here), ("base", base), ("arriving", memo.content)):
            (scratch / name).write_bytes(content)
        with contextlib.suppress(GitFailed):
            return Git(scratch).run("merge-file", "--stdout", "here", "base", "arriving")
    return None


def _merged_list(here: bytes, base: bytes, arriving: bytes) -> bytes:
    """Both sides add their lines at the end, which git would call a conflict."""
    ours, shared, theirs = (set(each.splitlines()) for each in (here, base, arriving))
    dropped, known = shared - theirs - {b""}, ours | shared
    lines = [line for line in here.splitlines() if line not in dropped]
    lines += (line for line in arriving.splitlines() if line not in known)
    end = b"\r\n" if b"\r\n" in here else b"\n"
    return b"".join(line + end for line in lines)


def _is_plain_file_or_absent(folder: Path, name: str) -> bool:
    """A link may lead out of the agent's folders."""
    target = folder / name
    parents = [folder / parent for parent in Path(name).parents[:-1]]
    if any(path.is_symlink() for path in (target, *parents)):
        return False
    is_blocked = any(path.exists() and not path.is_dir() for path in parents)
    return not is_blocked and (target.is_file() or not target.exists())


def _set_aside(path: Path, content: bytes) -> str:
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        path = path.with_name(f"{path.stem[:50]}.{_digest(content)[:8]}.md")
    disk.write_file(path, content)
    return str(path)


class _Versions:
    """Of one file, newest first. Those that have been on this machine are kept."""

    def __init__(self, path: Path) -> None:
        self._folder = disk.data_home() / "memos" / f"{path.stem[:50]}-{_digest(os.fsencode(path))}"
        self.digests: list[str] = []
        with contextlib.suppress(FileNotFoundError):
            self.digests = (self._folder / "versions").read_text().split()

    def add(self, content: bytes, earlier: Iterable[str] = ()) -> None:
        digest = _digest(content)
        older = self.digests[1:] if self.digests[:1] == [digest] else self.digests
        learned = [each for each in earlier if each not in older]
        self.digests = [digest, *learned[: _MOST_VERSIONS // 2], *older][:_MOST_VERSIONS]
        if not (self._folder / f"{digest}.md").exists():
            disk.write_file(self._folder / f"{digest}.md", content)
        disk.write_file(self._folder / "versions", "\n".join(self.digests).encode(), durable=False)
        for path in self._folder.glob("*.md"):
            if path.stem not in self.digests:
                path.unlink(missing_ok=True)

    def first_kept(self, digests: Iterable[str]) -> bytes | None:
        paths = (self._folder / f"{each}.md" for each in digests if each in self.digests)
        return next((path.read_bytes() for path in paths if path.exists()), None)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
