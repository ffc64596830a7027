"""The hook that tells a coding agent about finished jobs. Both agents' files have one shape."""

import json
import shlex
import stat
from pathlib import Path
from typing import Any

from git_teleport import caller, disk
from git_teleport.errors import Failure, Refusal
from git_teleport.integration import shipped, visibility

_EVENT = "UserPromptSubmit"
_SCRIPT = "agent-prompt"
_TIMEOUT = 20
_SETTINGS = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    "codex": ("CODEX_HOME", ".codex", "hooks.json"),
}


def settings_path(agent: str) -> Path:
    variable, folder, name = _SETTINGS[agent]
    return caller.path(caller.environ().get(variable) or f"~/{folder}") / name


def install(path: Path) -> None:
    settings = _read(path)
    # A copy, since an upgrade may move the installation.
    script = disk.private_directory(disk.data_home() / "hooks") / _SCRIPT
    visibility.hide(script.parent)
    with disk.replacing(script, mode=0o700) as file:
        file.write(shipped.hook(_SCRIPT).read_bytes())
    command = shlex.quote(str(script))
    groups = settings.setdefault("hooks", {}).setdefault(_EVENT, [])
    ours = [handler for group in groups for handler in group.get("hooks", ()) if _is_ours(handler)]
    if ours and all(handler["command"] == command for handler in ours):
        return
    group = {"hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT}]}
    _refuse_to_show(path.resolve(), group)
    for handler in ours:
        handler["command"] = command
    if not ours:
        groups.append(group)
    _write(path, settings)


def uninstall(path: Path) -> bool:
    """False if ours is not there."""
    settings = _read(path)
    groups = settings.get("hooks", {}).get(_EVENT, [])
    holding = [group for group in groups if any(map(_is_ours, group.get("hooks", ())))]
    if not holding:
        return False
    for group in holding:
        group["hooks"] = [handler for handler in group["hooks"] if not _is_ours(handler)]
        if not group["hooks"]:
            groups.remove(group)
    if not groups:
        del settings["hooks"][_EVENT]
    if not settings["hooks"]:
        del settings["hooks"]
    _write(path, settings)
    return True


def _refuse_to_show(path: Path, group: dict[str, Any]) -> None:
    """The entry names a path on this machine, so it is no use to others who share the file."""
    if visibility.is_tracked(path) if path.exists() else visibility.is_visible(path):
        raise Refusal(
            "hook_in_work_tree",
            f"'{path}' is part of a work tree, where our hook could be committed",
            hint=f"if you want it there, add that entry to the list hooks.{_EVENT} yourself",
            details=[json.dumps(group, ensure_ascii=False)],
        )


def _is_ours(handler: dict[str, Any]) -> bool:
    return str(handler.get("command")).rstrip("'").endswith(f"/git-teleport/hooks/{_SCRIPT}")


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_text("utf-8-sig").strip() or "{}")
        hooks = _expect(dict, _expect(dict, settings).get("hooks", {}))
        for group in _expect(list, hooks.get(_EVENT, [])):
            for handler in _expect(list, _expect(dict, group).get("hooks", [])):
                _expect(dict, handler)
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError) as error:
        reason = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
        raise Failure(
            "bad_settings",
            f"cannot read '{path}' as JSON settings: {reason}",
            hint="correct it and try again; it has not been changed",
        ) from None
    return dict(settings)


def _expect(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(
            f"its hooks lack {'a list' if kind is list else 'an object'} where one belongs"
        )
    return value


def _write(path: Path, settings: dict[str, Any]) -> None:
    path = path.resolve()  # it may be a link into someone's dotfiles
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    text = json.dumps(settings, indent=2, ensure_ascii=False)
    disk.private_directory(path.parent)
    with disk.replacing(path, mode=mode) as file:
        file.write(f"{text}\n".encode(errors="backslashreplace"))
