"""Which names git accepts for refs and objects, decided without starting it once for each."""

import re

JOB_BRANCHES = "teleport/"
_FORBIDDEN = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|\Z)|[./]\Z")


def is_valid_ref(name: str) -> bool:
    return name.startswith("refs/") and len(name) <= 1024 and not _FORBIDDEN.search(name)


def is_valid_branch(ref: str) -> bool:
    name = ref.removeprefix("refs/heads/")
    return is_valid_ref(ref) and name != ref and name != "HEAD" and not name.startswith("-")


def is_job_branch(ref: str) -> bool:
    """Here or on a remote."""
    return bool(re.match(f"refs/(heads|remotes/.+)/{JOB_BRANCHES}", ref))


def is_object_id(name: str) -> bool:
    """In full, in either object format."""
    return bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name))


def short_name(ref: str) -> str:
    return re.sub(r"^refs/(heads|tags|remotes)/", "", ref)
