"""Machines that edit, stage, commit, send and merge at random, with objects and no work trees.

Every line is written once, and has its place in its file for ever. So the lines that a machine has
heard of, less those that it has heard were deleted, say exactly what its files must hold.
"""

import collections
import itertools
import random
from typing import NamedTuple

from git_teleport.model.descent import Point, joined
from git_teleport.repo.trees import FILE, Entry, edit_tree
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.merge.ancestry import latest_shared
from git_teleport.seed.merge.states import SharedState, committed, merge_states

NAMES, PATHS, GAP = ("ann", "bob", "cat"), (b"one", b"two"), 4
STEPS = {
    "add": 7,
    "delete": 2,
    "stage": 2,
    "commit": 3,
    "amend": 1,
    "reset": 0.3,
    "send": 5,
    "merge": 7,
}


class Line(NamedTuple):
    path: bytes
    place: float
    text: str


class Work(NamedTuple):
    snapshot: Snapshot
    version: dict[str, int]
    written: frozenset[Line]
    deleted: frozenset[Line] = frozenset()


class Exchange:
    """If `apart`, each machine keeps to its own part of each file. Else edits may conflict."""

    def __init__(self, objects, seed, *, apart):
        self.objects, self.apart, self.chance = objects, apart, random.Random(seed)
        self.count, self.log, self.sent = itertools.count(1), [], []
        self.tally = collections.Counter()
        # Lines that repeat, as blank ones do, let a diff be aligned in more than one way.
        alike = self.chance.random() < 0.7
        self.piling, self.spacing = self.chance.choices((0, 0.5, 1), k=2)
        self.frame = frozenset(
            Line(path, n, "-" if alike and n % GAP else f"part{n}")
            for path in PATHS
            for n in range(GAP * len(NAMES) + 1)
        )
        self.root = objects.write_commit(self.tree(()), [], "root\n", 1)
        start = Work(committed(objects, self.root, "refs/heads/topic"), {}, frozenset())
        self.machines = dict.fromkeys(NAMES, start)

    def live(self, steps):
        habits = [weight * self.chance.uniform(0.3, 2) for weight in STEPS.values()]
        for step in self.chance.choices(list(STEPS), habits, k=steps):
            name = self.chance.choice(NAMES)
            if work := getattr(self, step)(name, self.machines[name]):
                self.machines[name] = work
                self.log.append((f"{name} {step}", work.snapshot))
        return self.tally

    def add(self, name, work):
        first, width = (NAMES.index(name) * GAP, GAP) if self.apart else (0, GAP * len(NAMES))
        [path] = self.chance.choices(PATHS, (4, 1))
        n, place = next(self.count), self.chance.random() * width
        if self.chance.random() < self.piling:
            place = self.chance.choice([1 / (n + 1), 1 - 1 / (n + 1)])
        tail = "\n-" * (self.chance.random() < self.spacing)
        line = Line(path, first + place, f"{name}{n}{tail}")
        return self.edited(work._replace(written=work.written | {line}))

    def delete(self, name, work):
        lines = sorted(work.written - work.deleted)
        if lines := [each for each in lines if each.text.startswith(name) or not self.apart]:
            return self.edited(work._replace(deleted=work.deleted | {self.chance.choice(lines)}))
        return None

    def edited(self, work):
        files = self.tree(work.written - work.deleted)
        return work._replace(snapshot=work.snapshot._replace(files_tree=files))

    def stage(self, name, work):
        return work._replace(snapshot=work.snapshot._replace(index_tree=work.snapshot.files_tree))

    def commit(self, name, work, parents=None):
        now = (self.stage(name, work) if self.chance.random() < 0.6 else work).snapshot
        if now.index_tree != now.head_tree:
            n = next(self.count)
            head = self.objects.write_commit(now.index_tree, parents or [now.head], f"c{n}\n", n)
            return work._replace(snapshot=now._replace(head=head, head_tree=now.index_tree))
        return None

    def amend(self, name, work):
        if parents := self.objects.commit(work.snapshot.head).parents:
            return self.commit(name, work, parents)
        return None

    def reset(self, name, work):
        for parent in self.objects.commit(work.snapshot.head).parents[:1]:
            back = committed(self.objects, parent, work.snapshot.branch)
            return work._replace(snapshot=back._replace(files_tree=work.snapshot.files_tree))
        return None

    def send(self, name, work):
        if any(work == sent for _, sent in self.sent):
            return None
        work = work._replace(version=work.version | {name: work.version.get(name, 0) + 1})
        self.sent.append((Point(f"s{len(self.sent)}", name, work.version), work))
        return work

    def merge(self, name, ours):
        last = {point.replica: (point, work) for point, work in self.sent}
        news = [work for point, work in last.values() if not point.is_within(ours.version)]
        if not news:
            return None
        theirs = self.chance.choice(news)
        known = [(p, lambda work=work: SharedState(work.snapshot, {})) for p, work in self.sent]
        shared = latest_shared(self.objects.checkout, known, ours.version, theirs.version)
        base = shared and shared.snapshot
        merged, _ = merge_states(self.objects, base, ours.snapshot, theirs.snapshot, (), {})
        work = Work(
            merged,
            joined(ours.version, theirs.version),
            ours.written | theirs.written,
            ours.deleted | theirs.deleted,
        )
        self.tally["conflicts" if merged.conflicts else "clean"] += 1
        if merged.conflicts:  # a person sets the files right, and concludes any paused merge
            self.log.append(("a conflict", merged))
            head, branch = merged.head, merged.branch
            if merged.operation:
                files, n = self.tree(work.written - work.deleted), next(self.count)
                head = self.objects.write_commit(files, [head, theirs.snapshot.head], f"m{n}\n", n)
            return self.edited(work._replace(snapshot=committed(self.objects, head, branch)))
        if faults := list(self.faults(base, ours, theirs, work)):
            sides = {"base": base, "ours": ours.snapshot, "theirs": theirs.snapshot, "made": merged}
            story = [*self.log, *sides.items()]
            told = (f"{title}: {self.describe(each)}" for title, each in story if each)
            raise AssertionError("\n".join([", ".join(faults), *told]))
        return work

    def faults(self, base, ours, theirs, work):
        live = {line.text.split()[0] for line in work.written - work.deleted}
        files = self.words(work.snapshot.files_tree)
        yield from (f"{word} is lost" for word in live.difference(files))
        yield from (f"{word} is back" for word in set(files) - live)
        heads = [set(self.words(each.snapshot.head_tree)) for each in (ours, theirs, work)]
        new = (heads[0] | heads[1]).difference(self.words(base.head_tree) if base else ())
        yield from (f"{word} is no longer committed" for word in (new & live) - heads[2])
        made = self.objects.commits([work.snapshot.head], [s.snapshot.head for s in (ours, theirs)])
        trees = {"the files": work.snapshot.files_tree, "the index": work.snapshot.index_tree}
        for where, tree in (trees | {"a commit": None}).items():
            for each in [tree] if tree else [self.objects.commit(oid).tree for oid in made]:
                counts = collections.Counter(self.words(each))
                yield from (f"{word} is twice in {where}" for word in counts if counts[word] > 1)

    def tree(self, lines):
        texts = dict.fromkeys(PATHS, "")
        for line in sorted(self.frame.union(lines)):
            texts[line.path] += f"{line.text}\n"
        edits = {p: Entry(FILE, self.objects.write("blob", t.encode())) for p, t in texts.items()}
        return edit_tree(self.objects, self.objects.checkout.empty_tree, edits)

    def lines(self, tree):
        blobs = (self.objects.read(oid.hex()) for _, _, oid in self.objects.entries(tree))
        return b"".join(blobs).decode().split("\n")

    def words(self, tree):
        return [line for line in self.lines(tree) if line.startswith(NAMES)]

    def describe(self, snapshot):
        history = [
            self.objects.commit(c) for c in self.objects.commits([snapshot.head], [self.root])
        ]
        parts = {each.subject.decode(): each.tree for each in history}
        parts |= {"index": snapshot.index_tree, "files": snapshot.files_tree}
        return "".join(f"\n  {name:6}{' '.join(self.lines(tree))}" for name, tree in parts.items())
