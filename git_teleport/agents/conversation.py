"""Carrying a coding agent's conversation with a session. Import this only when there is one.

Sending:

    found = find("auto", checkout)
    packed = pack(found, scratch / "conversation", encrypted=store.encrypted, redact=redact)
    stored = draft.put_file(packed.path)        # its id goes in the session's `file_ids`
    session = session.with_sections(packed.section(stored.id))

Resuming, where `transcript = session.transcript`:

    with receive(store.read_file(transcript.file_id)) as arrival:   # checks it, changes nothing
        ...                                                         # restore the work
        installed = install(arrival, checkout, left_behind=paths)

`receive` and `turns` take the path of a packed file as well as a store's stream.
"""

import contextlib
import io
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.agents import archive, departure, memos
from git_teleport.agents.arrival import Arrival, Outcome, notice, place, unpack
from git_teleport.agents.base import Turn, readable
from git_teleport.agents.choose import BUILT_IN, configured_mode
from git_teleport.agents.departure import Conversation, find
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.memo import PlacedMemo
from git_teleport.model.sections import Transcript
from git_teleport.repo.config import BOOLEANS, Config
from git_teleport.text import printable
from git_teleport.units import counted

__all__ = ["Arrival", "Conversation", "Turn", "find"]


class Packed(NamedTuple):
    agent: str
    conversation_id: str
    path: Path
    redacted: list[str]  # a line for each kind of secret that was masked, and where
    memos: str = ""  # for people, if they were asked for

    @property
    def notes(self) -> list[str]:
        return [*filter(None, [self.memos]), *(f"redacted {each}" for each in self.redacted)]

    def section(self, file_id: str) -> Transcript:
        return Transcript(self.agent, self.conversation_id, file_id, archive.VERSION)


class Installed(NamedTuple):
    """`outcome` is one of:

    new       this machine did not have the conversation
    extended  the local one now has the arriving one's later turns
    kept      the local one already had all of it and more, and was left as it was
    both      the local one is untouched, and the arriving one is beside it under a new id
    """

    agent: str
    conversation_id: str  # the one to resume, which differs from the sender's after "both"
    path: Path
    outcome: Outcome
    command: list[str]  # continues it at a terminal, when run in the directory
    memos: list[PlacedMemo]

    @property
    def command_line(self) -> str:
        return shlex.join(self.command)


def wanted(
    config: Config, option: str | None, checkout: Path, *, memory: bool | None = False
) -> Conversation | None:
    """With `memory`, or if that is None with `teleport.memory`, it has its memos."""
    found = _named(config, option, checkout)
    if memory and not found:
        hint = "name a conversation too; --transcript auto is this checkout's"
        raise Failure("usage", "there is no conversation for --memory to go with", hint=hint)
    if not (found and (config.boolean("teleport.memory") if memory is None else memory)):
        return found
    paths = found.agent.memos(found.path, found.id, checkout.resolve())
    going = {
        name: path
        for name, path in sorted(paths.items())
        if archive.is_memo_name(name) and path.is_file() and not path.is_symlink()
    }
    return found._replace(memos=going, staying=sorted(paths.keys() - going.keys()))


def _named(config: Config, option: str | None, checkout: Path) -> Conversation | None:
    """What `--transcript` names, or else `teleport.transcript`. Either may be "none".

    The setting holds for every checkout, so one that has no conversation is no error.
    """
    which = option or config.get("teleport.transcript") or "none"
    if (is_on := BOOLEANS.get(which.lower())) is not None:
        which = "auto" if is_on else "none"
    if which == "none":
        return None
    try:
        return find(which, checkout)
    except NotFound:
        if option or which not in ("auto", *BUILT_IN):
            raise
        return None


def pack(
    conversation: Conversation, path: Path, *, encrypted: bool = False, redact: bool = False
) -> Packed:
    """Write the conversation to `path`. The agent's own files are only read.

    Secrets are masked if `redact`. Otherwise they are refused, with the code
    `secret_in_transcript`, unless the file will only ever travel `encrypted`.
    """
    findings: list[departure.Exposure] = []
    searched = redact or not encrypted
    members = departure.members(conversation, findings if searched else None, redact=redact)
    paths, leaving = conversation.memos or {}, []
    for name, content in memos.read_memos(paths).items():
        found = (
            [*departure.search(paths[name], io.BytesIO(content), len(content))] if searched else []
        )
        findings += found
        leaving.append(memos.departing(name, paths[name], content, redact=bool(found)))
    contents = archive.Contents(conversation.agent, conversation.id, members, tuple(leaving))
    with disk.replacing(path, durable=False) as output:
        archive.write(output, contents)
        described = departure.describe_findings(findings)
        if findings and not redact:
            raise Refusal(
                "secret_in_transcript",
                "the conversation holds what looks like a secret",
                hint="add --redact to mask it in the copy that is sent; or encrypt the store",
                details=described,
            )
    return Packed(
        conversation.agent.name, conversation.id, path, described, _of_memos(conversation)
    )


def repack_for_any_python(packed: Path | Iterable[bytes], path: Path) -> None:
    """For a host with only the standard library. `path` may be `packed` itself."""
    with (
        disk.replacing(path, durable=False) as output,
        archive.reading(_chunks(packed)) as contents,
    ):
        archive.write(output, contents, for_any_python=True)


@contextlib.contextmanager
def receive(packed: Path | Iterable[bytes]) -> Iterator[Arrival]:
    """Download and check all of a packed conversation, into a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="git-teleport-") as scratch:
        with archive.reading(_chunks(packed)) as contents:
            arrival = unpack(contents, Path(scratch))
        yield arrival


def install(
    arrival: Arrival,
    directory: Path,
    *,
    left_behind: Sequence[str] = (),
    config: Config | None = None,
    is_own: bool = True,
) -> Installed:
    """Give the agent the conversation, to continue in `directory`. Only its folder is written.

    The command's permission mode is the one in `config`, or else the one that asks first.
    """
    agent, directory = arrival.agent, directory.resolve()
    mode = agent.mode((config and configured_mode(config, agent.name)) or "default")
    with (
        disk.locked(disk.data_home() / "memos/lock") if arrival.memos else contextlib.nullcontext()
    ):
        placed = list(memos.place_memos(arrival, directory, is_own=is_own))
    text = notice(directory, left_behind) + memos.notice_of(placed, is_own=is_own)
    conversation_id, path, outcome = place(arrival, directory, text)
    command = agent.continue_command(conversation_id, directory, mode)
    return Installed(agent.name, conversation_id, path, outcome, command, placed)


def turns(packed: Path | Iterable[bytes]) -> Iterator[Turn]:
    """The main conversation for people to read, as it streams in. Tool calls are cut short."""
    with archive.reading(_chunks(packed)) as contents:
        for record in archive.history(contents):
            for role, text, when, detail, failed in contents.agent.turns(record):
                yield Turn(role, readable(text), readable(when[:40]), readable(detail), failed)
        for _ in contents.members:
            pass


def _of_memos(conversation: Conversation) -> str:
    if conversation.memos is None:
        return ""
    plans = sum(name.startswith("plans/") for name in conversation.memos)
    others = len(conversation.memos) - plans
    going = f"with {counted(plans, 'plan')} and {counted(others, 'memory file')}"
    if not (staying := conversation.staying):
        return going
    named = ", ".join(map(printable, staying[:5]))
    more = f" and {len(staying) - 5} more" if staying[5:] else ""
    return f"{going}; left behind, as only plain Markdown files go: {named}{more}"


def _chunks(packed: Path | Iterable[bytes]) -> Iterator[bytes]:
    if isinstance(packed, Path):
        with open(packed, "rb") as file:
            yield from disk.read_chunks(file)
    else:
        yield from packed
