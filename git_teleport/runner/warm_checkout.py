"""The private checkouts that jobs run in. Each serves one job at a time, and stays warm."""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.jobs.order import Order
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR
from git_teleport.repo.engine import open_objects
from git_teleport.repo.git import Git, lines
from git_teleport.repo.objects import ObjectStore
from git_teleport.runner import withheld as withholding
from git_teleport.runner.mirror import MOST_PACKS, checkouts_home
from git_teleport.runner.rescue import Rescue
from git_teleport.seed import lfs
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.stash import state_time
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.restore.plan import Plan, Policy, Site
from git_teleport.seed.restore.repository import configure
from git_teleport.seed.restore.unpack import unpack

_INHERITED_SETTINGS = ("core.autocrlf", "core.eol", "core.excludesFile", "core.attributesFile")
_BORROWED_REFS = ("refs/tags/", "refs/remotes/")


class Started(NamedTuple):
    checkout: Checkout
    sent: Manifest
    start: str  # HEAD, or a commit on it of the work that was sent


class Workplace:
    def __init__(self, root: Path, order: Order) -> None:
        self._root, self._order = root, order
        self.top = root / "checkout"
        self._git_dir = self.top / ".git"
        self._idle = root / "idle"  # holds its shape, but only while nothing is half done
        self._busy = root / "busy"  # names the job whose command has started and not been gathered
        self._shape, self._was_warm = b"", False
        self.rescue = Rescue(root.parent, order.id)

    def receive(self, seed: Path, lender: Checkout | None) -> Started:
        if self._busy.exists() and self.top.exists():  # its runner died
            Rescue(self._root.parent, self._busy.read_text()).whole(self.top)
        self._busy.unlink(missing_ok=True)
        try:
            started = self._receive(seed, lender)
        except Failure:
            if not self._was_warm:
                raise
            # It may name commits that the lender has pruned, or have been damaged by a job.
            started = self._receive(seed, lender)
        self._require_filters(started.checkout)
        self._busy.write_text(self._order.id)
        return started

    def vacate(self, checkout: Checkout) -> None:
        """Leave only tracked files and ignored ones for the next job."""
        self._busy.unlink(missing_ok=True)
        with contextlib.suppress(Failure, OSError):
            self._delete_ignored(checkout, [b":(literal)" + w.path for w in self._order.withheld])
            checkout.git.run("clean", "-ffdq")
            if len(list(checkout.objects_dir.glob("pack/*.pack"))) > MOST_PACKS:
                checkout.git.run("gc", "--quiet", "--prune=now")
            disk.write_file(self._idle, self._shape, durable=False)

    def _receive(self, seed: Path, lender: Checkout | None) -> Started:
        with open(seed, "rb") as file, contextlib.ExitStack() as stack:
            self._was_warm = False
            bundle = Bundle(disk.read_chunks(file))
            if not (leading := bundle.leading_manifest()):
                raise Failure("bad_seed", "the job's seed has no manifest", hint="run it again")
            checkout = self._open(bundle.header.object_format, leading, lender)
            self._reset_refs(checkout, lender, bundle.header.prerequisites)
            if self._was_warm:  # or an earlier job's report would pass for this one's
                self._delete_ignored(checkout, list(map(os.fsencode, self._order.artifacts)))
            unpacked = stack.enter_context(unpack(checkout, bundle, vouched=True))
            unpacked.quarantine.admit()
            with open_objects(checkout) as objects:
                start, snapshot = self._committed(objects, unpacked.manifest.snapshot)
            is_new = not self._was_warm
            place = Site(fresh=is_new, cloning=is_new and not lender)
            policy = Policy("run", when_dirty="discard")
            plan = Plan(checkout, unpacked, policy, stack, place, snapshot)
            plan.carry_out()
            if any(each.path.endswith(b".gitignore") for each in plan.move.writes):
                # What an earlier job left as ignored may no longer be, and is not this job's work.
                others = checkout.git.run("ls-files", "-zo", "--exclude-standard")
                for path in set(others.split(b"\0")[:-1]) - plan.move.arriving:
                    disk.remove(checkout.top / os.fsdecode(path))
            return Started(checkout, unpacked.manifest, start)

    def _require_filters(self, checkout: Checkout) -> None:
        """Without one, the job would read pointers or ciphertext, and commit plain text."""
        for name in set(self._order.filters).difference(checkout.config.subsections("filter")):
            if checkout.git.run("ls-files", "-co", "--", f":(attr:filter={name})", ok=(0, 128)):
                raise Failure(
                    "no_filter",
                    f"files need the filter '{name}', which {os.uname().nodename} does not have",
                    hint=f"install it there, and set filter.{name} in the global git config",
                )

    def _committed(self, objects: ObjectStore, sent: Snapshot) -> tuple[str, Snapshot]:
        """The job starts on a commit of the work, so that its own commits can keep their ids."""
        tree = withholding.without(objects, sent.files_tree, self._order.withheld)
        if sent.head and tree == sent.head_tree:
            start = sent.head
        else:
            time = state_time(objects, sent)
            start = commit(objects, self._order, tree, sent.head, "Work in progress", time)
        if sent.operation or sent.conflicts:  # finishing it may be the job
            return start, sent
        return start, sent._replace(head=start, head_tree=tree, index_tree=tree, intent_to_add=())

    def _open(self, object_format: str, manifest: Manifest, lender: Checkout | None) -> Checkout:
        order = self._order
        lent = lender and (str(lender.common_dir), sorted(lender.shallow_commits()))
        partial = lender.is_partial if lender else manifest.partial
        submodules = [(each.path, each.name) for each in manifest.submodules]
        author = (order.author_name, order.author_email)
        shape = (
            object_format,
            lent,
            partial,
            manifest.remotes,
            manifest.sparse,
            submodules,
            author,
            order.filters,
        )
        self._shape = hashlib.sha256(shapes.dumps(shape)).digest()
        with contextlib.suppress(OSError):
            was_alike = self._idle.read_bytes() == self._shape
            self._idle.unlink()
            patterns = self._git_dir / "info/sparse-checkout"
            kept = patterns.read_bytes() if patterns.exists() else None
            if was_alike and kept == (manifest.sparse and manifest.sparse.patterns):
                shutil.copyfile(self._root / "config", self._git_dir / "config")
                disk.remove(self._git_dir / "hooks")
                self._was_warm = True
        if not self._was_warm:
            self._create(object_format, manifest._replace(partial=partial, fetchable=False), lender)
        excluded = lender and lender.common_dir / "info/exclude"
        rules = [excluded.read_bytes()] if excluded and excluded.is_file() else []
        rules += (b"/" + _escaped(each.path) for each in order.withheld)
        disk.write_file(self._git_dir / "info/exclude", b"\n".join([*rules, b""]), durable=False)
        return Checkout.at(self.top)

    def _create(self, object_format: str, manifest: Manifest, lender: Checkout | None) -> None:
        _remove_tree(self.top)
        git = Git(disk.private_directory(self.top))
        git.run("init", "--quiet", "--template=", f"--object-format={object_format}")
        configure(git, self._git_dir, manifest)
        settings = {
            "gc.auto": "0",
            "maintenance.auto": "false",
            "core.fsmonitor": "false",
            "user.name": self._order.author_name or AUTHOR[0],
            "user.email": self._order.author_email or AUTHOR[1],
        }
        if "lfs" in self._order.filters and shutil.which("git-lfs"):
            git.run("lfs", "install", "--local", "--skip-repo", "--force")
        if lender:
            borrowed = os.fsencode(f"{lender.objects_dir}\n")
            disk.write_file(self._git_dir / "objects/info/alternates", borrowed, durable=False)
            if shallow := lender.shallow_commits():
                (self._git_dir / "shallow").write_bytes(lines(sorted(shallow)))
            settings["lfs.storage"] = str(lfs.storage(lender))
            if (keys := lender.common_dir / "git-crypt").is_dir():  # its filter looks there
                (self._git_dir / keys.name).symlink_to(keys)
            filters = (
                f"filter.{name}.{key}"
                for name in lender.config.subsections("filter")
                for key in ("clean", "smudge", "process", "required")
            )
            for key in (*_INHERITED_SETTINGS, *filters):
                if (value := lender.config.get(key)) is not None:
                    settings[key] = value
        for key, value in settings.items():
            git.run("config", "--", key, value)
        shutil.copyfile(self._git_dir / "config", self._root / "config")

    def _reset_refs(
        self, checkout: Checkout, lender: Checkout | None, bases: tuple[str, ...]
    ) -> None:
        """Tags are the lender's, as builds ask `git describe`. Earlier jobs' refs go."""
        fields = "--format=%(if)%(symref)%(then)%(else)%(refname) %(objectname)%(end)"
        with checkout.git.start("for-each-ref", fields) as listing:
            lent = lender.git.text("for-each-ref", fields, *_BORROWED_REFS) if lender else ""
            present, wanted = _refs_in(os.fsdecode(listing.output())), _refs_in(lent)
        # With these, checking that a seed is complete stops where the lender's history starts.
        wanted |= {f"refs/teleport/base/{oid}": oid for oid in checkout.lookup(bases)}
        current = checkout.current_branch()
        stale = present.keys() - wanted.keys()
        if not lender:
            stale = {name for name in stale if not name.startswith(_BORROWED_REFS)}
        if (
            current and current in stale
        ):  # detached, its name cannot be in the way of the next branch's
            checkout.git.run("update-ref", "--no-deref", "HEAD", present[current])
        deletions = [f"delete {name}" for name in stale]
        updates = [f"update {name} {oid}" for name, oid in wanted.items() - present.items()]
        for script in filter(None, (deletions, updates)):
            checkout.git.run("update-ref", "--no-deref", "--stdin", stdin=lines(script))

    def _delete_ignored(self, checkout: Checkout, pathspecs: list[bytes]) -> None:
        for path in ignored_files(checkout, pathspecs):
            disk.remove(checkout.top / os.fsdecode(path))


@contextlib.contextmanager
def free_workplace(order: Order) -> Iterator[Workplace]:
    for number in itertools.count(1):
        root = checkouts_home() / order.repository / str(number)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(disk.locked(root / "lock", wait=False))
            except BlockingIOError:
                continue
            yield Workplace(root.resolve(), order)
            return


def ignored_files(checkout: Checkout, pathspecs: list[bytes]) -> list[bytes]:
    if not pathspecs:
        return []
    listing = checkout.git.run("ls-files", "-zoi", "--exclude-standard", "--", *pathspecs)
    return listing.split(b"\0")[:-1]


def commit(
    objects: ObjectStore, order: Order, tree: str, parent: str | None, message: str, time: int
) -> str:
    """In the user's name, since it lands on their branch."""
    name, email = (
        "".join(c for c in given if c not in "<>\n\0") or usual
        for given, usual in zip((order.author_name, order.author_email), AUTHOR, strict=True)
    )
    person = f"{name} <{email}> {time} +0000"
    header = [f"tree {tree}", *([f"parent {parent}"] if parent else [])]
    return objects.write(
        "commit", lines([*header, f"author {person}", f"committer {person}", "", message])
    )


def _refs_in(listing: str) -> dict[str, str]:
    words = listing.replace("\n", " ").split(" ")
    words = [word for word in words if word]
    return dict(zip(words[::2], words[1::2], strict=True))


def _escaped(path: bytes) -> bytes:
    return b"".join(
        b"?" if byte == 10 else b"\\%c" % byte if byte in b"\\*?[ " else b"%c" % byte
        for byte in path
    )


def _remove_tree(top: Path) -> None:
    """Some build tools leave directories that cannot be written."""
    disk.remove(top)
    for folder, names, _ in os.walk(top):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    if top.exists():
        shutil.rmtree(top)
