"""Describing what the user's checkout has besides its work, so that a job sees the same."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from git_teleport import caller
from git_teleport.model.view import LFS_SETTINGS, View, is_folder_name
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import BOOLEANS
from git_teleport.repo.git import GitFailed
from git_teleport.runner import stripped
from git_teleport.seed import annex, lfs
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.secrets import find_secrets
from git_teleport.text import some_of
from git_teleport.units import KIB

_MOST_RULES = 128 * KIB  # they are part of the record
_MOST_PULLED = 500
# A job is given annexed content, and has no annex for this filter to use.
_ANNEX_RULE = re.compile(rb"\* filter=annex")


def view_of(captured: Capture, warn: Warn) -> View:
    checkout = captured.checkout
    everywhere = _rules(_personal_file(checkout, "core.excludesFile", "ignore"))
    ignore = {
        path: everywhere + _rules(inner.common_dir / "info/exclude")
        for path, inner in _checkouts(captured, ".")
    }
    view = View(
        folder=checkout.top.name if is_folder_name(checkout.top.name) else "",
        live_paths=tuple(dict.fromkeys(map(os.path.realpath, _work_trees(checkout)))),
        ignore=ignore,
        attributes=_rules(checkout.common_dir / "info/attributes"),
        default_attributes=_rules(_personal_file(checkout, "core.attributesFile", "attributes")),
        clean_filters=tuple(stripped.clean_filters(checkout)),
        symbolic_refs={
            name: ref.points_to
            for name, ref in captured.refs.items()
            if ref.points_to and name.startswith("refs/remotes/")
        },
    )
    if sum(map(len, (*ignore.values(), view.attributes, view.default_attributes))) > _MOST_RULES:
        warn("your own ignore rules and attributes stay here, as they take more than 128 KiB")
        view = view._replace(ignore={}, attributes="", default_attributes="")
    if annexes := [
        p for p, inner in _checkouts(captured, ".") if p != "." and annex.is_used(inner)
    ]:
        warn(f"the job sees only pointers to git-annex content in submodules: {some_of(annexes)}")
    settings = _lfs_settings(checkout)
    return view._replace(settings=settings, lfs_pulled=_pulled(checkout, settings))


def _checkouts(captured: Capture, path: str) -> Iterator[tuple[str, Checkout]]:
    yield path, captured.checkout
    for each in captured.submodules:
        yield from _checkouts(each.capture, os.path.normpath(f"{path}/{os.fsdecode(each.path)}"))


def _work_trees(checkout: Checkout) -> Iterator[Path]:
    """One virtual environment often serves them all. Asking git would take a process."""
    yield checkout.top
    if checkout.common_dir.name == ".git":
        yield checkout.common_dir.parent
    for link in checkout.common_dir.glob("worktrees/*/gitdir"):
        with contextlib.suppress(OSError):
            yield (link.parent / os.fsdecode(link.read_bytes().rstrip(b"\n"))).parent


def _personal_file(checkout: Checkout, key: str, name: str) -> Path:
    if (path := checkout.config.get(key)) is not None:
        return checkout.top / caller.expand_user(path)
    return Path(caller.environ().get("XDG_CONFIG_HOME") or caller.home() / ".config", "git", name)


def _rules(path: Path) -> str:
    """Without comments, which are nobody else's business."""
    try:
        with open(path, "rb") as file:
            text = file.read(2 * _MOST_RULES).removeprefix(b"\xef\xbb\xbf")
    except OSError:  # git too goes on without it
        return ""
    rules = [line.removesuffix(b"\r") for line in text.split(b"\n") if line.strip()]
    rules = [rule for rule in rules if not (rule.startswith(b"#") or _ANNEX_RULE.fullmatch(rule))]
    if rules and any(find_secrets(b"\n".join(rules))):
        rules = [rule for rule in rules if not any(find_secrets(rule))]
    return b"".join(rule + b"\n" for rule in rules).decode(errors="surrogateescape")


def _lfs_settings(checkout: Checkout) -> dict[str, str]:
    config = checkout.config
    settings = {key: value for key in LFS_SETTINGS if (value := config.get(key)) is not None}
    filters = (config.get(f"filter.lfs.{key}") or "" for key in ("smudge", "process"))
    is_told_to_skip = BOOLEANS.get(caller.environ().get("GIT_LFS_SKIP_SMUDGE", "").lower())
    if is_told_to_skip or any("--skip" in command.split() for command in filters):
        settings["lfs.fetchexclude"] = "*"
    return settings


def _pulled(checkout: Checkout, settings: dict[str, str]) -> tuple[str, ...]:
    only, never = (settings.get(key) for key in LFS_SETTINGS)
    options = [*[f"--exclude={only}"] * bool(only), *[f"--include={never}"] * bool(never)]
    if not (options and lfs.is_used(checkout)):
        return ()
    try:
        listing = "\n".join(checkout.git.text("lfs", "ls-files", option) for option in options)
    except GitFailed:  # it is not installed, so every file is a pointer
        return ()
    return tuple(dict.fromkeys(re.findall(r"^\w+ \* (.+)$", listing, re.M)))[:_MOST_PULLED]
