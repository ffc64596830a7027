"""Names that go into a hub's URLs or come out of its answers, none taken on trust."""

import re

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.session import FILE_ID, Session, parse_session
from git_teleport.stores import base
from git_teleport.stores.hub import wire


def session_path(id_or_prefix: str) -> str:
    if not re.fullmatch(r"[a-z0-9]{1,8}", id_or_prefix):
        raise base.no_such_session(id_or_prefix)
    return f"/v1/sessions/{id_or_prefix}"


def path_segment(name: str, kind: str) -> str:
    if not wire.NAME.fullmatch(name):
        raise Failure("bad_name", f"'{name}' cannot name a hub's {kind}", hint=wire.NAME_RULE)
    return name


def checked_session(session: Session) -> Session:
    """Ids end up in paths and ref names, so even a hub's are not taken on trust."""
    return parse_session(shapes.dumps(session))


def checked_file_id(name: str) -> str:
    if not FILE_ID.fullmatch(name):
        raise base.no_such_file(name)
    return name
