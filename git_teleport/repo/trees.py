"""Trees: reading their entries, editing them away from the index, and comparing them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from git_teleport.repo.git import Git, Process
from git_teleport.repo.pack_format import object_id

if TYPE_CHECKING:  # `status` needs none
    from git_teleport.repo.objects import ObjectStore

TREE, FILE, EXECUTABLE, SYMLINK, GITLINK = 0o40000, 0o100644, 0o100755, 0o120000, 0o160000


class Entry(NamedTuple):
    mode: int
    oid: str


class Difference(NamedTuple):
    path: bytes
    old: Entry | None
    new: Entry | None


def entry(mode: bytes, oid: bytes) -> Entry | None:
    """From the columns of git's listings, where mode 0 means that there is none."""
    return Entry(number, oid.decode()) if (number := int(mode, 8)) else None


def is_tree(mode: bytes) -> bool:
    return mode == b"40000"


def edit_tree(objects: "ObjectStore", base: str, edits: Mapping[bytes, Entry | None]) -> str:
    """`base` with each path set or, for None, removed. Only the trees on those paths are read."""
    if not edits:
        return base
    made: dict[str, bytes] = {}
    tree = _edited(objects, base, edits, made)
    objects.write_trees(made)
    return tree


def _edited(
    objects: "ObjectStore", base: str, edits: Mapping[bytes, Entry | None], made: dict[str, bytes]
) -> str:
    empty = objects.checkout.empty_tree
    entries = {raw[1]: raw for raw in objects.entries(base)} if base != empty else {}
    below: dict[bytes, dict[bytes, Entry | None]] = {}
    leaves = {}
    for path, new in edits.items():
        name, slash, rest = path.partition(b"/")
        if slash:
            below.setdefault(name, {})[rest] = new
        else:
            leaves[name] = new
    for name, inner in below.items():
        old = entries[name][2].hex() if name in entries and is_tree(entries[name][0]) else empty
        if (subtree := _edited(objects, old, inner, made)) != empty:
            entries[name] = (b"40000", name, bytes.fromhex(subtree))
        elif old != empty:
            del entries[name]
    for name, new in leaves.items():
        is_directory = name in entries and is_tree(entries[name][0])
        if new and not (is_directory and name in below):
            entries[name] = (b"%o" % new.mode, name, bytes.fromhex(new.oid))
        elif not is_directory:
            entries.pop(name, None)
    ordered = sorted(entries.values(), key=lambda raw: raw[1] + b"/" if is_tree(raw[0]) else raw[1])
    content = b"".join(b"%s %s\0%s" % raw for raw in ordered)
    made[tree := object_id(objects.checkout.object_format, "tree", content)] = content
    return tree


def files_of(git: Git, commit: str) -> Iterator[tuple[bytes, str]]:
    """Each path and its id. Nothing if the commit is unborn, or its trees are not here."""
    for line in git.run("ls-tree", "-rz", commit, ok=(0, 1, 128)).split(b"\0")[:-1]:
        summary, _, path = line.partition(b"\t")
        yield path, summary.rpartition(b" ")[2].decode()


def start_diff(git: Git, old: str, new: str, pathspecs: Sequence[str] = ()) -> Process:
    options = ("-r", "-t", "-z", "--no-renames", "--ignore-submodules=none")
    return git.start("diff-tree", *options, old, new, "--", *pathspecs)


def differences(diff: Process) -> Iterator[Difference]:
    """The output of `start_diff`, directories included, as it arrives."""
    with diff:
        pending: list[bytes] = [b""]
        while chunk := diff.stdout.read(1 << 16):
            fields = (b"\0".join(pending) + chunk).split(b"\0")
            whole = (len(fields) - 1) // 2 * 2
            pending = fields[whole:]
            for summary, path in zip(fields[:whole:2], fields[1:whole:2], strict=True):
                old_mode, new_mode, old_oid, new_oid, _ = summary[1:].split(b" ")
                yield Difference(path, entry(old_mode, old_oid), entry(new_mode, new_oid))
        diff.output()


def is_directory(difference: Difference) -> bool:
    side = difference.new or difference.old
    return side is not None and side.mode == TREE


def changed_files(git: Git, old: str, new: str) -> list[Difference]:
    if old == new:
        return []
    return [each for each in differences(start_diff(git, old, new)) if not is_directory(each)]


def replaced_files(
    objects: "ObjectStore", old: str | None, new: str | None, folder: bytes = b""
) -> Iterator[tuple[bytes, Entry | None]]:
    """Each path that differs, in order, with what `old` has there. Trees are read as needed."""
    before, after = (
        {
            name + b"/" * is_tree(mode): Entry(int(mode, 8), oid.hex())
            for mode, name, oid in (objects.entries(tree) if tree else ())
        }
        for tree in (old, new)
    )
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        was, now = before.get(name), after.get(name)
        if name.endswith(b"/"):
            yield from replaced_files(
                objects, was.oid if was else None, now.oid if now else None, folder + name
            )
        else:
            yield folder + name, was


def parents_of(path: bytes) -> Iterator[bytes]:
    """a/b/c gives a/b, then a."""
    while path := path.rpartition(b"/")[0]:
        yield path
