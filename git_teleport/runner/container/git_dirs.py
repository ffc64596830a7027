"""Making a checkout fit for the host's git again, once a container could write to it.

Git obeys a git directory: its config names programs, and its links, alternates and index name
other places. So of each one, at any depth, only plain files of known kinds are kept. The job's
commits, refs, index and paused operation are among them.
"""

import contextlib
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git, GitFailed, nul_terminated
from git_teleport.repo.trees import parents_of
from git_teleport.runner.leftovers import remove_tree
from git_teleport.seed import lfs
from git_teleport.seed.manifest import is_safe_path

# Put back as they were before the container started.
_TRUSTED = (
    *("config", "config.worktree", "objects/info/alternates"),
    *("info/attributes", "info/default-attributes", "annex/lent"),
)
_KEYS = "git-crypt"  # a link to the user's, which leads nowhere in a container
_KEPT = re.compile(
    r"([A-Z_]+_)?HEAD|(AUTO|BISECT|COMMIT|MERGE|SQUASH)_[A-Z_]+"
    r"|index|sharedindex\.[0-9a-f]+|packed-refs|shallow|info(/exclude|/sparse-checkout)?"
    r"|(refs|logs|rebase-merge|rebase-apply|sequencer)(/.*)?|(lfs|annex)(/objects(/.*)?)?"
    r"|objects(/[0-9a-f]{2}(/[0-9a-f]+)?|/pack(/pack-[0-9a-f]+\.(pack|idx|rev|promisor))?)?",
    re.S,
)
_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40}|[0-9a-f]{64})\n?")
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|ignorecase|logallrefupdates)|extensions\.objectformat"
    r"|remote\..+\.(url|fetch)|branch\..+\.(remote|merge)|submodule\..+\.(url|active)"
)
_SMALL = 1 << 16


def trusted_files(top: Path) -> dict[str, bytes]:
    """For `make_safe`. They are by their paths from the top."""
    found = {}
    for git_dir in (top / ".git", *_modules(top / ".git")):
        for path in (git_dir / name for name in _TRUSTED):
            if path.is_file():
                found[str(path.relative_to(top))] = path.read_bytes()
    if (keys := top / ".git" / _KEYS).is_symlink():
        found[_KEYS] = os.fsencode(os.readlink(keys))
    return found


def borrowed_folders(top: Path, trusted: Mapping[str, bytes]) -> list[str]:
    """Of objects, without which git could not read the checkout's history."""
    found: list[str] = []
    pending = [top / name for name in trusted if name.endswith("/alternates")]
    while pending:
        with contextlib.suppress(FileNotFoundError):
            for line in os.fsdecode((listing := pending.pop()).read_bytes()).splitlines():
                folder = os.path.normpath(listing.parents[1] / line)
                if line and folder not in found and os.path.isdir(folder):
                    found.append(folder)
                    pending.append(Path(folder, "info/alternates"))
    return found


def make_safe(top: Path, trusted: Mapping[str, bytes]) -> None:
    """Nothing else may be writing there."""
    reopen(top)
    _require_folders(top / ".git")
    if not _is_repository(top / ".git"):  # or git would look for one elsewhere
        _discard(top / ".git/HEAD")
        (top / ".git/HEAD").write_text("ref: refs/heads/lost\n")
    unclaimed: set[Path] = set()
    work_trees, pending = [], [top]
    while pending:
        for entry in _entries(folder := pending.pop()):
            if entry.name.lower() != ".git":
                if entry.is_dir(follow_symlinks=False):
                    pending.append(Path(entry))
                elif not (entry.is_symlink() or entry.is_file()):
                    _discard(Path(entry))  # git would wait for ever on a pipe called .gitignore
            elif entry.name == ".git" and _is_repository(git_dir := Path(entry)):
                unclaimed.update(modules := list(_modules(git_dir, discards_rest=True)))
                for each in (git_dir, *modules):
                    _strip(each, top, trusted)
                work_trees.append(folder)
            elif entry.name == ".git" and _attach(Path(entry), unclaimed):
                work_trees.append(folder)
            else:
                _discard(Path(entry))
    if _KEYS in trusted:
        (top / ".git" / _KEYS).symlink_to(os.fsdecode(trusted[_KEYS]))
    for folder in work_trees:
        _check_index(folder)
    if lfs_objects := sorted((top / ".git/lfs/objects").glob("*/*/*")):
        _store_lfs(Checkout.at(top), lfs_objects)


def keep_plain_files(folder: Path) -> None:
    """So that reading below `folder` leads nowhere else, and never blocks."""
    _keep(folder, re.compile(".*", re.S))


def _keep(top: Path, wanted: re.Pattern[str]) -> None:
    if not _is_folder(top):
        top.unlink(missing_ok=True)
        return
    reopen(top)
    pending = [""]
    while pending:
        for entry in _entries(top / (above := pending.pop())):
            is_folder, name = entry.is_dir(follow_symlinks=False), above + entry.name
            if not (wanted.fullmatch(name) and (is_folder or entry.is_file(follow_symlinks=False))):
                if not (wanted is _KEPT and name == "modules"):
                    _discard(Path(entry))
            elif is_folder:
                pending.append(f"{name}/")


def _strip(git_dir: Path, top: Path, trusted: Mapping[str, bytes]) -> None:
    inner, known = git_dir.relative_to(top), trusted
    if f"{inner}/config" not in trusted:
        known = {f"{inner}/config": _harmless_config(git_dir / "config")}
    _keep(git_dir, _KEPT)
    _require_folders(git_dir)
    for name in _TRUSTED:
        if (content := known.get(f"{inner}/{name}")) is not None:
            disk.write_file(git_dir / name, content, durable=False)


def _harmless_config(path: Path) -> bytes:
    """Of a repository that the job has made."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'

    lines, listing = ["[core]", "bare = false"], b""
    if _is_file(path):
        with contextlib.suppress(GitFailed):
            listing = Git(Path("/")).run("config", "--file", path, "--no-includes", "-lz")
    for key in filter(_HARMLESS.fullmatch, config := Config(listing)):
        (section, _, inner), name = key.rpartition(".")[0].partition("."), key.rpartition(".")[2]
        for value in (each for each in config.get_all(key) if (key + each).isprintable()):
            lines.append(f"[{section} {quoted(inner)}]" if inner else f"[{section}]")
            lines.append(f"{name} = {quoted(value)}")
    return os.fsencode("\n".join([*lines, ""]))


def _modules(git_dir: Path, *, discards_rest: bool = False) -> Iterator[Path]:
    """The git directories of its submodules, at any depth."""
    pending = [git_dir / "modules"]
    while pending:
        if not _is_folder(folder := pending.pop()):
            if discards_rest:
                _discard(folder)
        elif _is_repository(folder):
            yield folder
            pending.append(folder / "modules")
        else:
            pending += map(Path, _entries(folder))


def _attach(link: Path, unclaimed: set[Path]) -> bool:
    """Whether it leads to a submodule's repository, which then serves no other work tree."""
    named = os.fsdecode(_start_of(link)).removeprefix("gitdir: ").rstrip("\r\n")
    git_dir = Path(os.path.normpath(link.parent / named))
    if git_dir not in unclaimed or not link.is_relative_to(str(git_dir).rpartition("/.git/")[0]):
        return False
    unclaimed.remove(git_dir)
    back = os.path.relpath(link.parent, git_dir)
    Git(Path("/")).run("config", "--file", git_dir / "config", "core.worktree", back)
    content = os.fsencode(f"gitdir: {os.path.relpath(git_dir, link.parent)}\n")
    if _start_of(link) != content:
        disk.write_file(link, content, durable=False)
    return True


def _check_index(top: Path) -> None:
    """Git checks the paths that it adds to an index, but not those that it finds there."""
    git = Git(top).with_environment(GIT_DIR=".git", GIT_WORK_TREE=".", GIT_ALLOW_PROTOCOL="none")
    try:
        entries = re.findall(rb"(\d+) \w+ \d\t([^\0]*)\0", git.run("ls-files", "-zs"))
    except GitFailed:
        entries = [(b"", b"..")]
    if not all(is_safe_path(path) for _, path in entries):
        git_dir = os.fsdecode(_start_of(top / ".git")).removeprefix("gitdir: ").rstrip("\n")
        _discard(top / (git_dir or ".git") / "index")
        git.succeeds("read-tree", "HEAD")
        entries = re.findall(rb"(\d+) \w+ \d\t([^\0]*)\0", git.run("ls-files", "-zs", ok=(0, 128)))
    ways = {path: [*parents_of(path), *[path] * (mode == b"160000")] for mode, path in entries}
    folders = {folder for way in ways.values() for folder in way}
    links = {each for each in folders if os.path.islink(top / os.fsdecode(each))}
    if behind := [path for path, way in ways.items() if not links.isdisjoint(way)]:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_terminated(behind))


def _store_lfs(checkout: Checkout, files: list[Path]) -> None:
    """The storage that checkouts share is out of a container's reach, and takes only true names."""
    storage = lfs.storage(checkout) / "objects"
    for path in () if storage.is_relative_to(checkout.top) else filter(_is_file, files):
        with open(path, "rb") as file:
            oid = hashlib.file_digest(file, "sha256").hexdigest()
        if not (target := storage / oid[:2] / oid[2:4] / oid).exists():
            disk.private_directory(target.parent)
            shutil.move(path, target)
        path.unlink(missing_ok=True)


def _is_repository(path: Path) -> bool:
    if not _is_folder(path):
        return False
    reopen(path)
    reopen(path / "HEAD")
    return bool(_HEAD.fullmatch(_start_of(path / "HEAD")))


def _require_folders(git_dir: Path) -> None:
    for path in (git_dir, *(git_dir / name for name in ("objects", "refs", "info"))):
        if not _is_folder(path):
            _discard(path)
            path.mkdir()
        path.chmod(0o700)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """With `.git` first, since it holds the repositories of the submodules beside it."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name != ".git")
    for entry in entries:
        reopen(entry.path)
    return entries


def reopen(path: str | Path) -> None:
    """To its owner. By its mode, since root in the next job's container gets no more than that."""
    mode = _mode(path)
    needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR if stat.S_ISREG(mode) else 0
    if needed & ~mode:
        os.chmod(path, stat.S_IMODE(mode) | needed)


def _discard(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if not _is_folder(path):
        path.unlink()
        return
    reopen(path)
    remove_tree(path)
    if path.exists():
        path.rmdir()  # which says why


def _start_of(path: Path) -> bytes:
    if not _is_file(path):
        return b""
    with open(path, "rb") as file:
        return file.read(_SMALL)


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def _is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def _mode(path: str | Path) -> int:
    try:
        return os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0
