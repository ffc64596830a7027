"""Finding a checkout's conversation, and reading it out."""

import codecs
import os
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from git_teleport import caller
from git_teleport.agents import jsonl, redaction
from git_teleport.agents.archive import Member
from git_teleport.agents.base import UUID, Part, Portable
from git_teleport.agents.choose import BUILT_IN
from git_teleport.disk import CHUNK_SIZE
from git_teleport.errors import NotFound


class Conversation(NamedTuple):
    agent: Portable
    id: str
    path: Path
    memos: Mapping[str, Path] | None = None  # if they are to go too
    staying: Sequence[str] = ()  # the names of those that cannot


class Exposure(NamedTuple):
    kind: str  # "a GitHub token"
    path: Path
    line: int


def find(which: str, checkout: Path) -> Conversation:
    """`which` is an agent's name, "auto", a conversation's id, or a file. Raises NotFound.

    For a name or "auto" it is the conversation that is running this command, or else the newest
    that was held in the work tree `checkout`.
    """
    checkout = checkout.resolve()
    if which == "auto" or which in BUILT_IN:
        agents = [agent for agent in BUILT_IN.values() if which in ("auto", agent.name)]
        if found := _current(agents, checkout) or _newest(agents, checkout):
            return found
        raise NotFound(
            f"{' or '.join(agent.title for agent in agents)} has no conversation in '{checkout}'",
            hint="give --transcript a conversation's id or its file",
        )
    if re.fullmatch(UUID, which.lower()) and (found := _with_id(which.lower(), checkout)):
        return found
    path = caller.path(which)
    if not os.path.isfile(path):
        raise NotFound(
            f"there is no conversation '{which}'",
            hint=f"give --transcript {', '.join(BUILT_IN)}, auto, a conversation's id or its file",
        )
    for agent in BUILT_IN.values():
        if conversation_id := agent.identify(path):
            return Conversation(agent, conversation_id, path)
    raise jsonl.BadTranscript(f"'{which}' holds no conversation that can be read")


def members(
    conversation: Conversation, findings: list[Exposure] | None, *, redact: bool
) -> Iterator[Member]:
    """Its files as they stand now. They are searched for secrets if there is a list to add to."""
    for part in conversation.agent.parts(conversation.path, conversation.id):
        with jsonl.opened(part.path) as file:
            start, end = _extent(part, file)
            file.seek(start)
            found = [] if findings is None else list(search(part.path, file, end))
            if findings is not None:
                findings += found
            file.seek(start)
            if not (found and redact):
                yield Member(part.name, end - start, file)
                continue
            with tempfile.TemporaryFile() as copy:
                lines = (line for block in _blocks(file, end) for line in block.splitlines(True))
                pairs = ((new := redaction.masked(line), new != line) for line in lines)
                if part.name.endswith(".jsonl"):
                    copy.writelines(conversation.agent.after_redaction(pairs))
                else:  # where a key runs over several lines
                    copy.writelines(map(redaction.masked, _blocks(file, end)))
                size = copy.tell()
                copy.seek(0)
                yield Member(part.name, size, copy)


def describe_findings(findings: list[Exposure]) -> list[str]:
    """A line for each kind of secret in each file. It never quotes them."""
    counts = Counter((finding.kind, finding.path) for finding in findings)
    first = {(f.kind, f.path): f.line for f in sorted(findings, key=lambda f: -f.line)}
    return [
        f"{path}:{first[kind, path]}: {kind}" + (f" (on {count} lines)" if count > 1 else "")
        for (kind, path), count in counts.items()
    ]


def _current(agents: list[Portable], checkout: Path) -> Conversation | None:
    for agent in agents:
        running = caller.environ().get(agent.current_variable, "")
        if re.fullmatch(UUID, running) and (found := _with_id(running, checkout)):
            held_in = agent.directory_of(found.path)
            if held_in and (_is_in(held_in, checkout) or checkout.is_relative_to(held_in)):
                return found
    return None


def _newest(agents: list[Portable], checkout: Path) -> Conversation | None:
    candidates = [(agent, path) for agent in agents for path in agent.transcripts_near(checkout)]
    for agent, path in sorted(candidates, key=lambda pair: -_modified(pair[1])):
        if _is_held_in(agent, path, checkout) and (conversation_id := agent.identify(path)):
            return Conversation(agent, conversation_id, path)
    return None


def _with_id(conversation_id: str, checkout: Path) -> Conversation | None:
    """Several directories on one machine may each have a copy."""
    return max(
        (
            Conversation(agent, conversation_id, path)
            for agent in BUILT_IN.values()
            for path in agent.transcripts_of(conversation_id)
            if agent.identify(path)
        ),
        key=lambda found: (_is_held_in(found.agent, found.path, checkout), _modified(found.path)),
        default=None,
    )


def _is_held_in(agent: Portable, transcript: Path, checkout: Path) -> bool:
    try:
        directory = agent.directory_of(transcript)
    except (OSError, jsonl.BadTranscript):  # one unreadable file must not hide the rest
        return False
    return bool(directory and _is_in(directory, checkout))


def _is_in(directory: Path, checkout: Path) -> bool:
    """Worktrees and repositories nested in a checkout have conversations of their own."""
    wanted = unicodedata.normalize("NFC", str(checkout))
    for folder in (directory, *directory.parents):
        if unicodedata.normalize("NFC", str(folder)) == wanted:
            return True
        if os.path.lexists(folder / ".git"):
            return os.path.samefile(folder, checkout)
    return False


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _extent(part: Part, file: IO[bytes]) -> tuple[int, int]:
    if not part.name.endswith(".jsonl"):
        return 0, file.seek(0, os.SEEK_END)
    # An editor's byte order mark is no part of a record, and would stop the agent.
    start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    jsonl.check_sizes(file)
    end = jsonl.whole_size(file)
    return start, max(start, end if part.size is None else min(end, part.size))


def _blocks(file: IO[bytes], end: int) -> Iterator[bytes]:
    """Large pieces that end where lines do, and never inside a private key."""
    while block := file.read(min(CHUNK_SIZE, end - file.tell())):
        block += file.readline(min(jsonl.MAX_RECORD_SIZE, end - file.tell()))
        if redaction.ends_inside_key(block):
            block += file.read(min(redaction.LONGEST_KEY, end - file.tell()))
            block += file.readline(min(jsonl.MAX_RECORD_SIZE, end - file.tell()))
        yield block


def search(path: Path, file: IO[bytes], end: int) -> Iterator[Exposure]:
    line = 1
    for block in _blocks(file, end):
        found, position = set(), 0
        for secret in sorted(redaction.secrets_in(block), key=lambda secret: secret.start):
            line += block.count(b"\n", position, secret.start)
            position = secret.start
            found.add(Exposure(secret.kind, path, line))
        line += block.count(b"\n", position)
        yield from sorted(found)
