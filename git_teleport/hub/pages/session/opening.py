"""What a session's first events say: its instructions, and the preview of its work."""

import json
from typing import Any, NamedTuple

from sqlalchemy import Row

from git_teleport.hub import events
from git_teleport.hub.pages.session.log import place_after
from git_teleport.hub.state import Hub
from git_teleport.model.events import Diff, Message, PermissionMode, PreviewOfWork, parse_event

_MOST_EVENTS = 8


class Opening(NamedTuple):
    prompt: str
    preview: PreviewOfWork | Diff | None
    log_start: int  # a place


def opening_of(hub: Hub, row: Row[Any]) -> Opening:
    said, preview, count = [], None, 0
    for body in events.page(hub, row.pk, 0, _MOST_EVENTS).bodies:
        event = parse_event(json.loads(body))
        if isinstance(event, PreviewOfWork | Diff):
            preview = event
        elif isinstance(event, Message) and event.role == "user" and not preview:
            said.append(event.text)
        elif not isinstance(event, PermissionMode):
            break
        count += 1
    return Opening("\n\n".join(said), preview, place_after(count))
