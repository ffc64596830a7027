"""The events of a session. A store keeps them in order, whether or not it knows their kind."""

from typing import NamedTuple

from git_teleport import shapes
from git_teleport.shapes import Json


class Output(NamedTuple):
    """A piece of a job's log."""

    text: str
    is_stderr: bool = False


class Diff(NamedTuple):
    """The start of a session's patch, which releases up to 0.3 gave in place of a preview."""

    patch: str
    truncated: bool = False


class PreviewOfWork(NamedTuple):
    """See preview.py. One that is not small is a file instead, which the session's `Work` names."""

    content: str  # in base64


class EndOfLog(NamedTuple):
    """Of a job that no worker ran, whose log may reach the hub after its result."""

    is_cut: bool = False


class Message(NamedTuple):
    role: str  # "user" or "assistant"
    text: str


class PermissionMode(NamedTuple):
    """What an agent may do unasked."""

    mode: str


class NeedsHistory(NamedTuple):
    """A worker cannot clone the source, and asks the submitter for a `History` section."""


class Input(NamedTuple):
    """A piece of a job's standard input. An empty one ends it."""

    text: str


class Signal(NamedTuple):
    """For a job's command."""

    name: str  # as in "SIGUSR1", since the numbers differ between systems


class Resize(NamedTuple):
    """The new size of a job's terminal."""

    rows: int
    columns: int


class Say(NamedTuple):
    """The next turn of an agent that is running."""

    text: str
    interrupt: bool = False
    id: str = ""  # which the log repeats when the runner has taken it on


Control = Input | Signal | Resize | Say
Event = Output | Diff | PreviewOfWork | EndOfLog | Message | PermissionMode | NeedsHistory | Control
LARGEST_SCREEN = 0xFFFF
_CONTROLS: dict[str, type[Control]] = {
    kind.__name__.lower(): kind for kind in (Input, Signal, Resize, Say)
}


def dump_event(event: Event) -> Json:
    data: Json
    match event:
        case Output(text, is_stderr):
            data = {"type": "output", "text": text} | ({"stream": "stderr"} if is_stderr else {})
        case Diff():
            data = {"type": "diff", **shapes.to_json(event)}
        case PreviewOfWork():
            data = {"type": "preview", **shapes.to_json(event)}
        case EndOfLog():
            data = {"type": "end_of_log", **shapes.to_json(event)}
        case Message(role, text):
            data = {"type": role, "message": {"role": role, "content": text}}
        case PermissionMode(mode):
            request = {"subtype": "set_permission_mode", "mode": mode}
            data = {"type": "control_request", "request": request}
        case NeedsHistory():
            data = {"type": "needs_history"}
        case _:
            request = {"subtype": type(event).__name__.lower(), **shapes.to_json(event)}
            data = {"type": "control_request", "request": request}
    return {"type": "event", "data": data}


def parse_event(event: Json) -> Event | None:
    """None for one of another kind."""
    match event.get("data"):
        case {"type": "output", "text": str(text), **rest}:
            return Output(text, rest.get("stream") == "stderr")
        case {"type": "diff", "patch": str(patch), **rest}:
            return Diff(patch, bool(rest.get("truncated")))
        case {"type": "preview", "content": str(content)}:
            return PreviewOfWork(content)
        case {"type": "end_of_log", **rest}:
            return EndOfLog(bool(rest.get("is_cut")))
        case {"type": "user" | "assistant" as role, "message": {"content": content}}:
            return Message(role, text) if (text := _text_of(content)) else None
        case {
            "type": "control_request",
            "request": {"subtype": "set_permission_mode", "mode": str(mode)},
        }:
            return PermissionMode(mode)
        case {"type": "needs_history"}:
            return NeedsHistory()
        case {"type": "control_request", "request": {"subtype": str(kind), **fields}}:
            return _control(kind, fields)
    return None


def _control(kind: str, fields: object) -> Control | None:
    try:
        control = shapes.from_json(_CONTROLS[kind], fields)
    except (KeyError, ValueError):
        return None
    if isinstance(control, Resize) and not all(0 < each <= LARGEST_SCREEN for each in control):
        return None
    return control


def bytes_of(text: str) -> bytes:
    """Of `Output` and `Input`, where bytes that are not UTF-8 travel as lone surrogates."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _text_of(content: object) -> str:
    if isinstance(content, list):
        texts = (block.get("text") for block in content if isinstance(block, dict))
        return "\n\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""
