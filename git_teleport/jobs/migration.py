"""Job folders of the first release, which held an `order` and a `ticket`."""

import contextlib
import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.model.job import instructions
from git_teleport.model.migration import upgraded
from git_teleport.shapes import Json


def upgrade(folder: Path) -> Iterator[str]:
    """Yields the status that the store has, if it may have missed the job's ending.

    Damage is carried over, and is named by whoever reads the record.
    """
    with disk.locked(folder / "upgrade.lock"):
        if not (folder / "ticket").exists():
            return
        converted: dict[str, object] = {"launch": None}
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            converted = _converted(folder)
        for name, content in converted.items():
            disk.write_file(folder / name, shapes.dumps(content))
        result = (folder / "result").read_text() if (folder / "ended").exists() else None
        if result is None or "the store was not told" in result:
            yield "running"
        (folder / "ticket").unlink()


def _converted(folder: Path) -> dict[str, object]:
    order, ticket = (json.loads((folder / name).read_bytes()) for name in ("order", "ticket"))
    name, kind, settings = (ticket["place"][key] for key in ("name", "type", "settings"))
    pairs = [(key, value) for key, value in settings.items() if key != "sbatch"]
    pairs += (("sbatch", word) for word in shlex.split(settings.get("sbatch", "")))
    assignments = [{"name": key, "value": value} for key, value in pairs]
    environment = {"name": name, "kind": kind, "assignments": assignments}
    agent = order["agent"]
    events = instructions(agent["prompt"], agent["mode"]) if agent else ()
    converted: dict[str, object] = {
        "spec": {"session": _session(order, ticket), "events": events},
        "launch": ticket | {"environment": environment, "is_encrypted": None},
    }
    if (folder / "taken").exists():
        taken = json.loads((folder / "taken").read_bytes())
        pushed = {"pushed_as": order["branch"]} if taken.get("pushed") else {}
        converted["taken"] = taken | pushed | {"is_landed": bool(taken["branch"])}
    return converted


def _session(order: Json, ticket: Json) -> Json:
    context = {
        "outcomes": [{"git_info": {"branches": [order["branch"]]}}],
        "reuse_outcome_branches": ticket["may_advance"],
        "model": order["model"],
    }
    if pull := order["pull_request"]:
        owner, repo, number = pull.replace("#", "/").split("/")
        context["github_pr"] = {"owner": owner, "repo": repo, "number": int(number)}
    return upgraded(
        {
            "id": order["id"],
            "title": order["title"],
            "created_at": ticket["created_at"],
            "kind": "job",
            "environment_id": ticket["place"]["name"],
            "session_context": context,
            "metadata": {"job": order, "work": {"head": ticket["head"]}},
        }
    )
