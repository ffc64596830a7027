"""Records of the first release, which kept a job's description in `metadata.job`."""

from git_teleport.shapes import Json

_RENAMED = {
    "command": "command",
    "directory": "directory",
    "timeout": "timeout",
    "artifacts": "artifacts",
    "withheld": "withheld",
    "began_on": "began_on",
    "settings": "matrix",
    "filters": "required_filters",
    "repository": "checkout_key",
}


def upgraded(record: Json) -> Json:
    """Its values are moved, not checked."""
    match record:
        case {"metadata": {"job": {"version": 1, **job}, **sections}, "session_context": dict(old)}:
            context = old | {new: job[name] for name, new in _RENAMED.items() if name in job}
            context["author"] = {key: job.get(f"author_{key}", "") for key in ("name", "email")}
            if isinstance(agent := job.get("agent"), dict):
                context |= {"agent": agent.get("name"), "agent_command": agent.get("template")}
            if isinstance(work := sections.get("work"), dict):
                sections["work"] = work | {"tree": job.get("tree")}
            if not job.get("for_worker", True):
                sections["placement"] = {}
            return record | {"session_context": context, "metadata": sections}
    return record
