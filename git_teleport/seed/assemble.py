"""Putting one scope of a capture together: its commits, its manifest, its header and its pack."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_teleport.progress import Progress, silent
from git_teleport.repo import identity, remotes, seed_refs
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.refnames import is_valid_branch, is_valid_ref
from git_teleport.repo.trees import EXECUTABLE, FILE, TREE, Entry, edit_tree
from git_teleport.seed import lfs, manifest
from git_teleport.seed.bundle import Header
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.stash import state_time, write_stash
from git_teleport.seed.limits import MAX_REMOTES
from git_teleport.seed.manifest import Manifest, Scope, Submodule
from git_teleport.seed.marks import KEPT_BRANCHES, Marks
from git_teleport.seed.pack.encoding import Segment, whole_segment
from git_teleport.seed.pack.history import HistoryEntries
from git_teleport.seed.pack.memory import Reach
from git_teleport.seed.pack.writer import pack_chunks, pack_size
from git_teleport.seed.partial import cut_where_missing

META_SUBJECT = "git-teleport seed metadata"
_MOST_LEFT_BEHIND = 1000


class Thinness(NamedTuple):
    """What the receiver can be trusted to have, or to get elsewhere."""

    since: tuple[str, ...] = ()  # commits
    remote: bool = False  # the remote's default branch
    # Whole trees, such as those of commits that were rebased since. No header can name these.
    trees: tuple[str, ...] = ()
    # For one that may not reach a remote, the commit whose LFS objects it has.
    checked_out: str | None = None
    submodules: dict[bytes, "Thinness"] = {}  # noqa: RUF012 (never mutated)


class Seed(NamedTuple):
    header: Header
    manifest: Manifest
    segments: list[Segment]
    history_size: int
    unpushed: list[str]  # commits that no remote has, newest first
    unpacked_size: int  # of the objects that were walked, which leaves out settled history

    @property
    def size(self) -> int:
        return len(self.header.to_bytes()) + pack_size(self.segments, self.header.object_format)

    def anchored(self, objects: ObjectStore) -> "Seed":
        """Accept the seed: its objects stay, and refs/seed/* are set and give its header."""
        refs = seed_refs.anchor(objects, self.header.refs)
        return self._replace(header=self.header._replace(refs=refs))

    def chunks(self, progress: Progress = silent) -> Iterator[bytes]:
        done, total = 0, self.size
        pack = pack_chunks(self.segments, self.header.object_format)
        for chunk in itertools.chain([self.header.to_bytes()], pack):
            yield chunk
            done += len(chunk)
            progress("Writing", done, total)


class Assembly:
    """Walks the history at once, so that a scope which is too large costs no more than that."""

    def __init__(
        self,
        captured: Capture,
        scope: Scope,
        thinness: Thinness,
        also: Sequence[str],
        limit: int | None,
        stack: contextlib.ExitStack,
    ) -> None:
        self._captured, self._scope = captured, scope
        self._objects = captured.objects
        self._snapshot = snapshot = captured.snapshot
        self._needed = list(dict.fromkeys([*snapshot.commits, *captured.other_commits, *also]))
        self._notes = captured.all_notes()
        self._published = {
            ref.commit
            for name, ref in captured.refs.items()
            if ref.commit and name.startswith("refs/remotes/")
        }
        self._default = captured.default_branch()
        self._default_tip = self._default.oid if self._default else None
        self._checked_out = thinness.checked_out or snapshot.head
        self._leans_on_remote = thinness.remote and bool(self._default_tip)
        self._squashed = self._commits_to_squash() if scope == "squashed" else {}
        self._reach = self._choose_reach(thinness)
        self._unpushed = self._find_unpushed()
        tags = self._tags_in_scope()
        reach = self._reach._replace(others=self._reach.others | tags.keys())
        self._history = HistoryEntries(
            self._objects, reach, scope, limit, stack, thinness.trees, tags, self._unpushed
        )
        self._refs = self._choose_refs()
        self._history.add_tags(self._refs.values())

    @property
    def _checkout(self) -> Checkout:
        return self._objects.checkout  # which changes once objects are held

    def finish(self, submodules: Sequence[Submodule]) -> Seed:
        objects, snapshot, walk = self._objects, self._snapshot, self._history.walk
        real_head = None if self._squashed else snapshot.head
        written = self._write_wip_commits(real_head)
        header = Header(self._checkout.object_format, (*self._history.prerequisites,), self._refs)
        unpushed = self._unpushed
        described = self._manifest(header, submodules, len(unpushed))
        document = manifest.dump_manifest(described)
        meta_tree, manifest_blob = self._write_meta_tree(described, document)
        parents = [] if self._squashed else [oid for oid in self._needed if oid != real_head]
        time = state_time(objects, snapshot)
        meta = objects.write_commit(meta_tree, parents, f"{META_SUBJECT}\n", time)
        self._refs[seed_refs.META] = meta

        leading = [whole_segment([("blob", document)])] if walk.add(manifest_blob) else []
        walk.take()
        bases = [snapshot.head_tree] if snapshot.head else []
        for tree in (snapshot.files_tree, *(objects.commit(oid).tree for oid in written)):
            walk.add_tree(tree, bases)
            bases = [*bases[:1], snapshot.files_tree]
        walk.add_tree(meta_tree, [])
        for oid in (*written, meta):
            walk.add(oid)
        large_edits = self._history.large_edits
        history_size = sum(segment.size for segment in large_edits.segments())
        had = [*filter(None, [snapshot.head]), *self._history.had_trees]
        # Git would take new files that share a pack to have been compared already.
        work = self._history.start_encoding(had, "--no-reuse-delta")
        history = self._history.segments()
        history_size += sum(segment.size for segment in history)
        segments = [*leading, *large_edits.segments(), *history, work()]
        return Seed(header, described, segments, history_size, unpushed, walk.unpacked_size)

    def _commits_to_squash(self) -> dict[str, str]:
        """With their trees. A paused pick is applied against its parent, so that comes too."""
        commits = list(self._needed)
        if self._snapshot.operation:
            cut = self._checkout.shallow_commits()
            commits += (
                p
                for oid in self._needed
                if oid not in cut
                for p in self._objects.commit(oid).parents
            )
            if self._snapshot.head and "MERGE_HEAD" in self._snapshot.operation.files:
                commits += self._checkout.git.text(
                    "merge-base", "HEAD", "MERGE_HEAD", ok=(0, 1)
                ).split()
        return {oid: self._objects.commit(oid).tree for oid in commits}

    def _choose_reach(self, thinness: Thinness) -> Reach:
        checkout = self._checkout
        if self._scope == "squashed":
            trees = frozenset(self._squashed.values())
            return Reach(frozenset(), trees, partial=checkout.is_partial)
        tips = set(self._needed)
        if self._scope == "all":
            tips.update(ref.commit for ref in self._captured.refs.values() if ref.commit)
        hidden = frozenset(thinness.since)
        if thinness.remote and self._default_tip:
            hidden |= {self._default_tip}
        reach = Reach(frozenset(tips), hidden=hidden, shallow=checkout.shallow_commits())
        if not checkout.is_partial:
            return reach
        cut = cut_where_missing(self._objects, reach, self._needed, self._published)
        if cut.shallow != reach.shallow or cut.tips != reach.tips:
            self._notes.append("history is cut where this partial clone lacks objects")
        return cut

    def _tags_in_scope(self) -> dict[str, str | None]:
        """What refs name besides commits, where that is known before the history is walked."""
        refs = self._captured.refs.values() if self._scope == "all" else ()
        tips = {*self._reach.tips, None}
        return {ref.oid: ref.commit for ref in refs if ref.oid != ref.commit and ref.commit in tips}

    def _choose_refs(self) -> dict[str, str]:
        snapshot, refs = self._snapshot, {}
        if snapshot.head and not self._squashed:
            refs = dict.fromkeys(filter(None, ["HEAD", snapshot.branch]), snapshot.head)
        for name, ref in self._captured.refs.items():
            if self._scope == "all":
                in_scope = not ref.points_to and (not ref.commit or ref.commit in self._reach.tips)
                in_scope &= is_valid_branch(name) or not name.startswith("refs/heads/")
            else:
                in_scope = name.startswith("refs/tags/") and bool(ref.commit)
                in_scope = in_scope and (ref.commit or "") in self._history.walk
            if in_scope and is_valid_ref(name):
                refs.setdefault(name, ref.oid)
        return refs

    def _write_wip_commits(self, real_head: str | None) -> list[str]:
        snapshot, written = self._snapshot, []
        if snapshot.has_wip:
            written = write_stash(self._objects, self._captured.state, real_head)
            self._refs[seed_refs.STASH] = written[-1]
        if self._scope == "squashed":
            time = state_time(self._objects, snapshot)
            root = self._objects.write_commit(snapshot.files_tree, [], "Squashed snapshot\n", time)
            # A clone needs both HEAD and a branch.
            names = ("HEAD", snapshot.branch or "refs/heads/squashed", seed_refs.ROOT)
            self._refs.update(dict.fromkeys(names, root))
            written.append(root)
        return written

    def _find_unpushed(self) -> list[str]:
        """With no remote at all, calling every commit unpushed would say nothing."""
        if not (self._snapshot.head and self._published):
            return []
        return self._objects.commits([self._snapshot.head], self._published)[::-1]

    def _manifest(self, header: Header, submodules: Sequence[Submodule], commits: int) -> Manifest:
        captured, checkout, snapshot = self._captured, self._checkout, self._snapshot
        if snapshot.operation:
            from git_teleport.seed.disarm import disarm

            operation, notes = disarm(snapshot.operation)
            snapshot = snapshot._replace(operation=operation)
            self._notes += notes
        upstream = remotes.upstream_of(checkout, snapshot.working_branch, captured.refs)
        passable = self._remotes({each.remote for each in (upstream, self._default) if each})
        if (checkout.git_dir / "BISECT_LOG").exists():
            self._notes.append("the bisection in progress stays behind; see 'git bisect log'")
        shallow = sorted(oid for oid in self._reach.shallow if oid in self._history.walk)
        for oid in self._squashed:
            if not self._squashed.keys() >= set(self._objects.commit(oid).parents):
                shallow.append(oid)
        # A whole history proves for itself which repository it is from.
        is_whole = not (shallow or self._reach.hidden or self._squashed)
        is_whole &= not self._default_tip or self._default_tip in self._history.walk
        return Manifest(
            version=manifest.VERSION,
            scope=self._scope,
            snapshot=snapshot,
            header_digest=header.digest(),
            counts=captured.counts()._replace(commits=commits),
            left_behind=tuple(captured.all_left_behind()[:_MOST_LEFT_BEHIND]),
            notes=tuple(self._notes),
            withheld=captured.withheld,
            supersedes=self._companions() | captured.supersedes,
            roots=()
            if is_whole
            else identity.root_commits(checkout, snapshot.head, self._default_tip),
            remotes=tuple(passable),
            upstream=upstream,
            default_branch=self._default,
            fetchable=self._leans_on_remote and bool(header.prerequisites),
            shallow=tuple(shallow),
            squashed_commits=tuple(
                self._objects.write("blob", self._objects.read(oid)) for oid in self._squashed
            ),
            partial=self._reach.partial,
            sparse=captured.sparse,
            submodules=tuple(submodules),
            lfs=self._lfs_objects() if lfs.is_used(checkout) else {},
        )

    def _companions(self) -> dict[str, tuple[str, ...]]:
        """The other branches with work of their own, each with where it has stood before."""
        default = self._default.branch if self._default else None
        others = {n: oid for n, oid in self._refs.items() if is_valid_branch(n) and n != default}
        if self._scope != "all" or not others.keys() - {self._snapshot.branch}:
            return {}
        latest, under = Marks(self._checkout).latest(), set(self._unpushed)
        earlier = latest.tips if latest else {}
        names = [n for n, oid in others.items() if n in earlier or oid not in self._published]
        names.sort(key=lambda name: (others[name] not in under, name not in earlier))
        return {name: earlier.get(name, ()) for name in names[:KEPT_BRANCHES]}

    def _remotes(self, needed: set[str]) -> list[remotes.Remote]:
        config, passable = self._checkout.config, remotes.remotes_of(self._checkout)
        names = {remote.name for remote in passable}
        for name in config.subsections("remote"):
            if config.get(f"remote.{name}.url") and name not in names:
                self._notes.append(f"the remote '{name}' stays behind: its URL needs a helper")
        if len(passable) > MAX_REMOTES:
            passable.sort(key=lambda remote: remote.name not in needed)
            self._notes.append(f"of {len(passable)} remotes, only the first {MAX_REMOTES} travel")
        return passable[:MAX_REMOTES]

    def _lfs_objects(self) -> dict[str, str]:
        """Those that no remote has, and for a seed that stands alone, those of its files."""
        snapshot, reach = self._snapshot, self._reach
        current = [snapshot.head_tree, snapshot.index_tree, snapshot.files_tree, *snapshot.blobs]
        elsewhere = {*reach.hidden, *self._published}
        walks = [[*reach.tips, *reach.others, *(f"^{oid}" for oid in elsewhere)]]
        # Unlike a commit, a tree is left out whole whether or not the walk meets it.
        had = [f"^{self._checked_out}^{{tree}}"] if reach.hidden and self._checked_out else []
        walks.append([*current, *had])
        changes = self._captured.changes.items()
        staged = [path for path, c in changes if c.staged and c.staged.mode in (FILE, EXECUTABLE)]
        return lfs.take(self._objects, staged, *walks)

    def _write_meta_tree(self, described: Manifest, document: bytes) -> tuple[str, str]:
        """The tree keeps reachable every object that the manifest names."""
        snapshot = self._snapshot
        manifest_blob = self._objects.write("blob", document)
        blobs = [*snapshot.blobs, *described.squashed_commits, *described.lfs.values()]
        blobs += (submodule.seed for submodule in described.submodules)
        trees = [snapshot.index_tree, snapshot.files_tree, *self._squashed.values()]
        entries: dict[bytes, Entry | None] = {b"manifest.json": Entry(FILE, manifest_blob)}
        entries |= {f"blobs/{oid}".encode(): Entry(FILE, oid) for oid in blobs}
        entries |= {f"trees/{oid}".encode(): Entry(TREE, oid) for oid in trees}
        return edit_tree(self._objects, self._checkout.empty_tree, entries), manifest_blob
