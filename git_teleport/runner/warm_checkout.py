"""The private checkouts that jobs run in. Each serves one job at a time, and stays warm."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.repo.checkout import Checkout, shallow_in
from git_teleport.repo.commits import Person
from git_teleport.repo.engine import open_objects
from git_teleport.repo.git import Git
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.refnames import short_name
from git_teleport.runner import large_files, leftovers, rules, withheld
from git_teleport.runner.artifacts import ignored_files
from git_teleport.runner.checkout_name import lasting_top, named_top
from git_teleport.runner.checkout_refs import CheckoutRefs
from git_teleport.runner.container.wariness import SAFE_FILTERS, home_in
from git_teleport.runner.folder import Folder
from git_teleport.runner.history_gate import HistoryGate
from git_teleport.runner.kept_files import KeptFiles
from git_teleport.runner.mirror import MOST_PACKS
from git_teleport.runner.rescue import Rescue
from git_teleport.runner.setup_stamp import SetupStamp
from git_teleport.runner.shallow import set_shallow
from git_teleport.runner.submodule_history import unpack_on
from git_teleport.seed import annex, lfs
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.stash import state_time
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.marks import branch_tips
from git_teleport.seed.restore.plan import Plan
from git_teleport.seed.restore.policy import Policy, Site
from git_teleport.seed.restore.repository import configure
from git_teleport.seed.restore.unpack import unpack

_INHERITED_SETTINGS = ("core.autocrlf", "core.eol", "core.excludesFile", "core.attributesFile")
_HIDDEN_STATE = (
    *("info/attributes", "info/grafts", "info/sparse-checkout", "objects/info/alternates"),
    *("config.worktree", "index.lock", "HEAD.lock", "packed-refs.lock"),
)


class Started(NamedTuple):
    checkout: Checkout
    sent: Manifest
    start: str  # HEAD, or a commit on it of the work that was sent
    snapshot: Snapshot  # of the checkout as the command finds it
    branches: tuple[str, ...] = ()  # the commits of the user's other branches
    notes: tuple[str, ...] = ()  # on what it does not see


class WarmCheckout:
    """No ignored file is ever deleted here. One that is in the way is rescued."""

    def __init__(self, root: Path, spec: JobSpec) -> None:
        self.root, self._spec, self._context = root, spec, spec.context
        self.top = named_top(root, spec)
        self._git_dir = self.top / ".git"
        self._idle = root / "idle"  # holds its shape, but only while nothing is half done
        self._busy = root / "busy"  # names the job whose command has started and not been gathered
        self._aside = root / "aside"  # holds the ignored files while the checkout is made anew
        self._shape, self._hidden = b"", b""
        self._was_warm = False
        self._gate: HistoryGate | None = None  # if the lender is still to get the history
        self._submodule_bases: dict[str, str] = {}
        self._kept = KeptFiles(root.parent)
        self.rescue = Rescue.of_job(root.parent, spec.id)
        self.stamp = SetupStamp(root / "setup")
        self.python = root / "python"  # see live_paths.py

    def clear(self) -> None:
        """Have the next job start from nothing."""
        self._idle.unlink(missing_ok=True)
        # What a runner that died has left is rescued whole, under its own name.
        if not self._busy.exists():
            self.stamp.delete_environments(self.top)
            leftovers.clear(self.top, self.rescue.earlier)
        leftovers.clear(self._aside, self.rescue.earlier)
        leftovers.remove_tree(home_in(self.root))

    def receive(self, folder: Folder, lender: Checkout | None, gate: HistoryGate) -> Started:
        seed, self._submodule_bases = folder.seed, folder.submodule_bases()
        self._gate = gate if folder.outline.exists() else None
        if self._busy.exists() and self.top.exists():  # its runner died
            Rescue.of_job(self.root.parent, self._busy.read_text()).whole(self.top)
        self._busy.unlink(missing_ok=True)
        if not (self.top.exists() or self._aside.exists()):
            self.stamp.forget()
            disk.remove(self.python)
        try:
            started = self._receive(seed, lender)
        except Failure:
            if not self._was_warm:
                raise
            # It may name commits that the lender has pruned, or have been damaged by a job.
            started = self._receive(seed, lender)
        self._require_filters(started.checkout)
        notes = self._add_large_files(started, lender)
        is_sparse = started.sent.sparse or started.sent.submodules
        self._hidden = self._hidden_state(started.checkout, has_flags=bool(is_sparse))
        self._busy.write_text(self._spec.id)
        return started._replace(notes=(*started.notes, *notes))

    def vacate(
        self, checkout: Checkout, stripped: Iterable[bytes] = (), tip: str | None = None
    ) -> None:
        """Leave only tracked files and ignored ones for the next job. `tip` has its changes."""
        self._busy.unlink(missing_ok=True)
        with contextlib.suppress(Failure, OSError):
            if tip:
                self.stamp.expire_unless_for(checkout, tip)
            given = [b":(literal)" + each.path for each in self._context.withheld]
            for path in (*ignored_files(checkout, given), *stripped):
                disk.remove(checkout.top / os.fsdecode(path))
            with checkout.git.start("clean", "-ffdq") as cleaning:
                is_as_it_was = self._hidden_state(checkout) == self._hidden
                cleaning.output()
            if len(list(checkout.objects_dir.glob("pack/*.pack"))) > MOST_PACKS:
                checkout.git.run("gc", "--quiet", "--prune=now")
            disk.write_file(self._idle, self._shape if is_as_it_was else b"", durable=False)

    def _hidden_state(self, checkout: Checkout, *, has_flags: bool = True) -> bytes:
        """What a job can change without `git status` showing it, and would spoil the next."""
        listing = checkout.git.run("ls-files", "-zv", "--recurse-submodules") if has_flags else b""
        flagged = re.findall(rb"(?:^|\0)([a-zS] [^\0]*)", listing)
        files = (self._git_dir / name for name in _HIDDEN_STATE)
        found = {file.name: file.read_bytes() for file in files if file.is_file()}
        cut = sorted(checkout.shallow_commits() - {self._gate and self._gate.cut_at})
        return hashlib.sha256(shapes.dumps([flagged, found, cut])).digest()

    def _receive(self, seed: Path, lender: Checkout | None) -> Started:
        with open(seed, "rb") as file, contextlib.ExitStack() as stack:
            self._was_warm = False
            bundle = Bundle(disk.read_chunks(file))
            if not (leading := bundle.leading_manifest()):
                hint = "make it with 'git seed create' or 'git seed upload'"
                raise Failure("bad_seed", "the job's seed has no manifest", hint=hint)
            checkout = self._open(bundle.header.object_format, leading, lender)
            stack.enter_context(checkout.reading())
            # What an earlier job left as ignored may no longer be, and is not this job's work.
            earlier = self.rescue.earlier
            view = self._context.view
            own = [*branch_tips(leading.snapshot), *filter(None, [leading.snapshot.branch])]
            with checkout.git.start(*rules.UNTRACKED) as listing:
                refs = CheckoutRefs(checkout, lender, view, self._kept.path, own)
                refs.clear(bundle.header.prerequisites, branch_tips(leading.snapshot))
                earlier.files(checkout, listing.output().split(b"\0")[:-1])
            gate, head = self._gate, leading.snapshot.head
            outline = gate.outline_for(checkout, head) if gate and head else None
            bases = [outline] if outline else []
            unpacked = stack.enter_context(unpack(checkout, bundle, bases, vouched=True))
            unpacked.quarantine.admit()
            if gate and outline:
                gate.guard(checkout, outline.tip, late := refs.unfilled())
                _track(checkout, leading, late)
            else:
                refs.fill(leading.snapshot.commits)
            with open_objects(checkout) as objects:
                start, snapshot = self._committed(objects, unpacked.manifest.snapshot)
            is_new = not self._was_warm
            site = Site(fresh=is_new, cloning=is_new and not lender)
            kept = {tip: self._kept.path / name for tip, name in self._submodule_bases.items()}
            on_kept = functools.partial(unpack_on, kept)
            policy = Policy("run", when_dirty="discard", unpack_submodule=on_kept)
            plan = Plan(checkout, unpacked, policy, stack, site, snapshot)
            plan.carry_out()
            had_aside = self._aside.exists()
            with rules.in_submodules(self.top, view, earlier, gain_files=had_aside):
                if had_aside and not leftovers.merge(self._aside, self.top):
                    earlier.whole(self._aside)
            has_new_rules = any(each.path.endswith(b".gitignore") for each in plan.move.writes)
            if had_aside or (self._was_warm and has_new_rules):
                others = checkout.git.run(*rules.UNTRACKED)
                earlier.files(checkout, set(others.split(b"\0")[:-1]) - plan.move.arriving)
            return Started(
                checkout, unpacked.manifest, start, snapshot, refs.branches, (*refs.notes,)
            )

    def _add_large_files(self, started: Started, lender: Checkout | None) -> list[str]:
        view = self._context.view
        contents = {key: self._kept.path / name for key, name in view.annexed.items()}
        contents |= annex.contents(lender) if lender and annex.is_used(lender) else {}
        large_files.lend_annexed(
            started.checkout,
            started.snapshot.files_tree,
            contents,
            is_trusted=not self._context.image,
        )
        return large_files.pull_lfs(started.checkout, view.lfs_pulled)

    def _require_filters(self, checkout: Checkout) -> None:
        """Without one, the job would read pointers or ciphertext, and commit plain text."""
        config = checkout.config
        for name in self._context.required_filters:
            if any(config.get(f"filter.{name}.{key}") for key in ("clean", "smudge", "process")):
                continue
            if checkout.git.run("ls-files", "-co", "--", f":(attr:filter={name})", ok=(0, 128)):
                if self._context.image and name not in SAFE_FILTERS:
                    message = f"files need the filter '{name}', which could leave a container"
                    raise Failure("no_filter", message, hint="run the job with no image")
                raise Failure(
                    "no_filter",
                    f"files need the filter '{name}', which {os.uname().nodename} does not have",
                    hint=f"install it there, and set filter.{name} in the global git config",
                )

    def _committed(self, objects: ObjectStore, sent: Snapshot) -> tuple[str, Snapshot]:
        """The job starts on a commit of the work, so that its own commits can keep their ids."""
        tree = withheld.without(objects, sent.files_tree, self._context.withheld)
        if sent.head and tree == sent.head_tree:
            start = sent.head
        elif (earlier := self._context.starts_on) and objects.commit(earlier).tree == tree:
            start = earlier
        else:
            time = state_time(objects, sent)
            start = commit(objects, self._spec, tree, sent.head, "Work in progress", time)
        if sent.operation or sent.conflicts:  # finishing it may be the job
            return start, sent
        return start, sent._replace(head=start, head_tree=tree, index_tree=tree, intent_to_add=())

    def _open(self, object_format: str, manifest: Manifest, lender: Checkout | None) -> Checkout:
        context, view = self._context, self._context.view
        lent = lender and (str(lender.common_dir), sorted(lender.shallow_commits()))
        partial = lender.is_partial if lender else manifest.partial
        submodules = [(each.path, each.name) for each in manifest.submodules]
        shape = (
            object_format,
            lent,
            partial,
            manifest.remotes,
            manifest.sparse,
            submodules,
            context.author,
            context.required_filters,
            (bool(view.ignore), view.attributes, view.default_attributes, view.settings),
        )
        self._shape = hashlib.sha256(shapes.dumps(shape)).digest()
        with contextlib.suppress(OSError):
            was_alike = self._idle.read_bytes() == self._shape
            self._idle.unlink()
            if was_alike and self._deepened(lender, manifest.snapshot.head):
                shutil.copyfile(self.root / "config", self._git_dir / "config")
                disk.remove(self._git_dir / "hooks")
                self._was_warm = True
        if not self._was_warm:
            self._create(object_format, manifest._replace(partial=partial, fetchable=False), lender)
        given = (each.path for each in context.withheld)
        rules.write_excludes(self._git_dir, view, lender, (*given, *self.stamp.made))
        return Checkout.at(self.top)

    def _deepened(self, lender: Checkout | None, head: str | None) -> bool:
        """After a job that ended before its history came. False if it is of no use to this one."""
        if not (lender and (cut := shallow_in(self._git_dir) - lender.shallow_commits())):
            return True
        if len(lender.lookup(cut)) < len(cut):
            return bool(self._gate) and cut == {head}
        set_shallow(self._git_dir, lender.shallow_commits())
        return True

    def _create(self, object_format: str, manifest: Manifest, lender: Checkout | None) -> None:
        leftovers.set_aside(self.top, self._aside)
        author, view = Person(*self._context.author).storable(), self._context.view
        git = Git(disk.private_directory(self.top))
        git.run("init", "--quiet", "--template=", f"--object-format={object_format}")
        configure(git, self._git_dir, manifest)
        settings = {
            "gc.auto": "0",
            "maintenance.auto": "false",
            "core.fsmonitor": "false",
            "user.name": author.name,
            "user.email": author.email,
        }
        if "lfs" in self._context.required_filters and shutil.which("git-lfs"):
            git.run("lfs", "install", "--local", "--skip-repo", "--force")
        if lender:
            borrowed = os.fsencode(f"{lender.objects_dir}\n")
            disk.write_file(self._git_dir / "objects/info/alternates", borrowed, durable=False)
            set_shallow(self._git_dir, lender.shallow_commits())
            settings["lfs.storage"] = str(lfs.storage(lender))
            if (keys := lender.common_dir / "git-crypt").is_dir():  # its filter looks there
                (self._git_dir / keys.name).symlink_to(keys)
            filters = (
                f"filter.{name}.{key}"
                for name in lender.config.subsections("filter")
                if name != "annex"  # see large_files.py
                for key in ("clean", "smudge", "process", "required")
            )
            for key in (*_INHERITED_SETTINGS, *filters):
                if (value := lender.config.get(key)) is not None:
                    settings[key] = value
        settings |= rules.install(lasting_top(self.root) / ".git", view) | view.settings
        for key, value in settings.items():
            git.run("config", "--", key, value)
        shutil.copyfile(self._git_dir / "config", self.root / "config")


def _track(checkout: Checkout, sent: Manifest, late_refs: Collection[str]) -> None:
    """A restore names no upstream whose commit it lacks."""
    branch, upstream = sent.snapshot.branch, sent.upstream
    if branch and upstream and upstream.tracking_ref in late_refs:
        section = f"branch.{short_name(branch)}"
        settings = {f"{section}.remote": upstream.remote, f"{section}.merge": upstream.branch}
        checkout.configure(settings)


def commit(
    objects: ObjectStore, spec: JobSpec, tree: str, parent: str | None, message: str, time: int
) -> str:
    """In the user's name, since it lands on their branch."""
    parents, author = [parent] if parent else [], Person(*spec.context.author)
    return objects.write_commit(tree, parents, f"{message}\n", time, author)
