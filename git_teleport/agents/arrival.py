"""Putting a conversation where its agent will find it, without losing one that is there."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Literal, NamedTuple

from git_teleport import disk
from git_teleport.agents import archive, base, jsonl
from git_teleport.agents.base import Part, Portable
from git_teleport.text import printable

Outcome = Literal["new", "extended", "kept", "both"]
_NAMED_FILES = 30


class Arrival(NamedTuple):
    """A checked conversation in a scratch folder. It can be placed once."""

    agent: Portable
    conversation_id: str
    parts: list[Part]
    memos: tuple[archive.Memo, ...] = ()


class _Plan(NamedTuple):
    outcome: Outcome
    leftovers: list[bytes] | None = None  # given if the local transcript must be written anew


def unpack(contents: archive.Contents, scratch: Path) -> Arrival:
    parts = []
    for number, member in enumerate(contents.members):
        # Only the transcript's name is used, which the agent has checked, and without its folders.
        path = scratch / (str(number) if number else Path(member.name).name)
        with open(path, "xb") as file:
            shutil.copyfileobj(member.file, file, disk.CHUNK_SIZE)
        parts.append(Part(member.name, path))
    if contents.agent.identify(parts[0].path) != contents.conversation_id:
        raise archive.damaged("its transcript is not the one that it names")
    with open(parts[0].path, "r+b") as transcript:
        transcript.truncate(jsonl.whole_size(transcript))
        _end_line(transcript)
        jsonl.check_sizes(transcript)
    return Arrival(contents.agent, contents.conversation_id, parts, contents.memos)


def place(arrival: Arrival, directory: Path, notice: str) -> tuple[str, Path, Outcome]:
    """Returns the id that the conversation has here, its transcript, and what was done."""
    agent, conversation_id, parts, _ = arrival
    folder = agent.folder(directory)
    with disk.locked(folder / ".git-teleport.lock"):
        while not (plan := _plan(agent, parts, conversation_id, directory)):
            parts = agent.renamed(parts, conversation_id)
            conversation_id = base.next_id(conversation_id)
        for side in parts[1:]:
            _extend(folder / side.name, side.path)
        target = folder / parts[0].name
        if plan.outcome != "kept":
            with open(parts[0].path, "r+b") as transcript:
                closing = list(agent.closing(transcript, conversation_id, directory, notice))
                transcript.seek(0, os.SEEK_END)
                transcript.writelines([*(plan.leftovers or ()), *map(jsonl.encode, closing)])
            _extend(target, parts[0].path, anew=plan.leftovers is not None)
    renamed = conversation_id != arrival.conversation_id
    return conversation_id, target, "both" if renamed else plan.outcome


def notice(directory: Path, left_behind: Sequence[str]) -> str:
    text = (
        "[git-teleport] This conversation continues on another machine, or in another checkout. "
        f"The working directory is now {printable(str(directory))}, so earlier absolute paths may "
        "be wrong. The repository's work came along. State outside it may differ: running "
        "processes, environment variables, installed tools and ignored files."
    )
    if left_behind:
        names = [f'"{printable(name[:200])}"' for name in left_behind[:_NAMED_FILES]]
        more = len(left_behind) - len(names)
        text += f"\nThese files stayed behind: {', '.join(names)}"
        text += f" and {more} more." if more else "."
    return text


def _plan(
    agent: Portable, parts: list[Part], conversation_id: str, directory: Path
) -> _Plan | None:
    """None if another conversation is in the way."""
    folder = agent.folder(directory)
    if agent.is_taken(parts, conversation_id, directory):
        return None
    if any(_differ(folder / side.name, side.path) for side in parts[1:]):
        return None
    target = folder / parts[0].name
    if not target.exists():
        return _Plan("new")
    if not _differ(target, parts[0].path) and _size(target) <= _size(parts[0].path):
        return _Plan("extended")
    with open(target, "rb") as local, open(parts[0].path, "rb") as arriving:
        shared = 0
        for ours, theirs in zip(jsonl.lines(local), jsonl.lines(arriving), strict=False):
            if ours != theirs:
                break
            shared += len(ours)
        local.seek(shared)
        arriving.seek(shared)
        if (leftovers := agent.leftovers(jsonl.lines(local))) is not None:
            return _Plan("extended", leftovers)
        return None if agent.leftovers(jsonl.lines(arriving)) is None else _Plan("kept")


def _differ(local: Path, arriving: Path) -> bool:
    """False if either is the start of the other, or there is no local one."""
    try:
        with open(local, "rb") as ours, open(arriving, "rb") as theirs:
            pairs = zip(disk.read_chunks(ours), disk.read_chunks(theirs), strict=False)
            return any(not (a.startswith(b) or b.startswith(a)) for a, b in pairs)
    except FileNotFoundError:
        return False
    except (IsADirectoryError, NotADirectoryError):
        return True


def _extend(target: Path, source: Path, *, anew: bool = False) -> None:
    with open(source, "rb") as file:
        if anew or not target.exists():
            disk.private_directory(target.parent)
            with disk.replacing(target) as output:
                shutil.copyfileobj(file, output, disk.CHUNK_SIZE)
        elif file.seek(_size(target)) < _size(source):
            # In place, as the agent may have it open. After a crash, arriving again completes it.
            with open(target, "ab") as output:
                shutil.copyfileobj(file, output, disk.CHUNK_SIZE)


def _end_line(file: IO[bytes]) -> None:
    file.seek(-1, os.SEEK_END)
    if file.read() != b"\n":
        file.write(b"\n")


def _size(path: Path) -> int:
    return path.stat().st_size
