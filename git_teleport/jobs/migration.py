"""Job folders of the first release, which held an `order` and a `ticket`."""

import contextlib
import json
import shlex
from collections.abc import Callable
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.model.job import instructions
from git_teleport.model.migration import upgraded
from git_teleport.model.status import Status
from git_teleport.shapes import Json


def upgrade(folder: Path, unsettle: Callable[[], None]) -> None:
    """Only adds files, since that release's own supervisor may still be following the job.

    Damage is carried over, and is named by whoever reads the record.
    """
    with disk.locked(folder / "upgrade.lock"):
        if (folder / "launch").exists():
            return
        with contextlib.suppress(FileExistsError):
            (folder / "supervisor.lock").symlink_to("keeper.lock")
        result = (folder / "result").read_text() if (folder / "ended").exists() else None
        if result is None or "the store was not told" in result:
            disk.write_file(folder / "told", Status.RUNNING.encode())
            unsettle()
        converted: dict[str, object] = {"launch": None}
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            converted = _converted(folder)
        for name, content in converted.items():
            disk.write_file(folder / name, shapes.dumps(content))


def _converted(folder: Path) -> dict[str, object]:
    """`launch` comes last, as the sign that the upgrade is whole."""
    order, ticket = (json.loads((folder / name).read_bytes()) for name in ("order", "ticket"))
    name, kind, settings = (ticket["place"][key] for key in ("name", "type", "settings"))
    pairs = [(key, value) for key, value in settings.items() if key != "sbatch"]
    pairs += (("sbatch", word) for word in shlex.split(settings.get("sbatch", "")))
    assignments = [{"name": key, "value": value} for key, value in pairs]
    environment = {"name": name, "kind": kind, "assignments": assignments}
    agent = order["agent"]
    events = instructions(agent["prompt"], agent["mode"]) if agent else ()
    converted: dict[str, object] = {"spec": {"session": _session(order, ticket), "events": events}}
    if (folder / "taken").exists():
        taken = json.loads((folder / "taken").read_bytes())
        pushed = {"pushed_as": order["branch"]} if taken.get("pushed") else {}
        converted["taken"] = taken | pushed | {"is_landed": bool(taken["branch"])}
    return converted | {"launch": ticket | {"environment": environment, "is_encrypted": None}}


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
