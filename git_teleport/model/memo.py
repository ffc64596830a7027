"""What became of a plan or a memory file that arrived."""

from typing import Literal, NamedTuple


class PlacedMemo(NamedTuple):
    """`outcome` is one of:

    new       there was none here
    updated   the one here had not changed since it came or went
    merged    both had changed
    kept      the one here is the same or newer, or was deleted here
    conflict  both had changed the same lines; `path` is the arriving one, set aside
    aside     it is someone else's, or has no safe place; `path` is where the agent does not look
    """

    name: str
    path: str
    outcome: Literal["new", "updated", "merged", "kept", "conflict", "aside"]
