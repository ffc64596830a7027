"""Searching the commits that no remote has, before they go where others can read them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from git_teleport.errors import Finding, Refusal
from git_teleport.repo.checkout import Checkout, Ref
from git_teleport.repo.git import lines
from git_teleport.repo.objects import ObjectStore, RawEntry
from git_teleport.repo.trees import Entry, differences, is_tree, start_diff
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.leaks import BlobSearch, Version
from git_teleport.seed.capture.verdicts import Verdicts, remembered
from git_teleport.seed.secrets.files import Leak, leaks_in

ALLOW_HISTORY = "seed.allowHistory"
MESSAGE = b"(message)"  # in place of a path


def refuse_committed_secrets(
    captured: Capture,
    scope: str = "head",
    squashed_base: str | None = None,
    had: Sequence[str] = (),
) -> None:
    """Raises Refusal if a seed of `scope` would carry an unpushed commit that adds a secret.

    `squashed_base` is a commit under the seed that travels without its history. The receiver
    `had` those commits already.
    """
    places = list(_findings(captured, scope, squashed_base, (), had))
    if not places:
        return
    newest = dict.fromkeys(oid for _, checkout, found in places for oid in _newest(checkout, found))
    allow = " && ".join(f"git config --add {ALLOW_HISTORY} {oid[:12]}" for oid in newest)
    raise Refusal(
        "secret_found",
        "commits that no remote has hold what looks like a live secret",
        hint="take it out of those commits with 'git rebase -i', or use an encrypted store; "
        f"if it is no secret, allow these commits for good with '{allow}'; or add --include PATH",
        findings=[f._replace(path=folder + f.path) for folder, _, found in places for f in found],
    )


def secrets_committed(objects: ObjectStore, tip: str, since: Iterable[str]) -> list[Finding]:
    with remembered(objects.checkout) as verdicts:
        return CommitSearch(objects, verdicts, set(since)).history({tip})


def _findings(
    captured: Capture,
    scope: str,
    squashed_base: str | None,
    gitlinks: Sequence[str],
    allowed: Sequence[str],
) -> Iterator[tuple[bytes, Checkout, list[Finding]]]:
    """For the checkout and each submodule that has any: its folder, itself, and the findings."""
    checkout, refs = captured.checkout, captured.refs
    allowed = [*allowed, *" ".join(checkout.config.get_all(ALLOW_HISTORY)).split()]
    tips = {*captured.snapshot.commits, *captured.other_commits}
    tips.update(filter(captured.objects.describe, gitlinks))
    if scope == "all":
        tips.update(ref.commit for ref in refs.values() if ref.commit)
    exempt = {r.commit for name, r in refs.items() if r.commit and name.startswith("refs/remotes/")}
    if tips - exempt:
        exempt.update(checkout.lookup(f"{name}^{{commit}}" for name in allowed).values())
    if tips := tips - exempt:
        with remembered(checkout) as verdicts:
            search = CommitSearch(captured.objects, verdicts, exempt)
            if scope == "squashed":
                found = [each for tip in sorted(tips) for each in search.squashed(tip)]
            elif squashed_base:
                found = [*search.squashed(squashed_base), *search.history(tips, [squashed_base])]
            else:
                found = search.history(tips)
            found += search.tags(tips, refs) if scope != "squashed" else []
        if found := _not_included(checkout, found, captured.wishes.over_config(checkout).include):
            yield b"", checkout, found
    for path, _, inner, named in captured.submodules:
        inner_scope = "squashed" if scope == "squashed" else "head"
        for folder, submodule, found in _findings(inner, inner_scope, None, named, allowed):
            yield path + b"/" + folder, submodule, found


class CommitSearch:
    def __init__(self, objects: ObjectStore, verdicts: Verdicts, exempt: set[str]) -> None:
        self._objects, self._verdicts, self._exempt = objects, verdicts, exempt
        self._blobs = BlobSearch(objects)
        self._walked: set[str] = set()

    def history(self, tips: set[str], since: Sequence[str] = ()) -> list[Finding]:
        """A secret that a later commit removes still travels, so each commit counts."""
        hidden = {*self._exempt, *since}
        walk = self._walk(tips, hidden | set(self._verdicts.clean_histories), "--parents")
        self._walked.update(oid for oid, *_ in walk)
        found = [each for oid, *parents in walk for each in self._added_by(oid, oid, parents)]
        if walk and not found and not hidden:
            self._verdicts.add_clean_histories(tips)
        return found

    def squashed(self, tip: str) -> list[Finding]:
        """What `tip` holds, and the exempt commits under it do not."""
        walk = self._walk({tip}, self._exempt, "--boundary") if self._exempt else [[tip]]
        bases = [oid[1:] for oid, *_ in walk if oid.startswith("-")]
        return self._added_by("-".join(["squashed", tip, *bases]), tip, bases) if walk else []

    def tags(self, tips: set[str], refs: Mapping[str, Ref]) -> list[Finding]:
        """A tag travels with its commit, and may be added after that was searched."""
        found = [
            Finding(os.fsencode(name), leak.reason, leak.line, ref.commit)
            for name, ref in refs.items()
            if ref.commit and ref.commit != ref.oid
            if ref.commit in self._walked or self._verdicts.clean_histories
            for leak in self._leaks_in_message(ref.oid)
        ]
        unpushed = {oid for oid, *_ in self._walk(tips, self._exempt, "--parents")} if found else ()
        return [each for each in found if each.commit in unpushed]

    def _leaks_in_message(self, oid: str) -> Iterator[Leak]:
        return leaks_in([self._objects.read(oid).partition(b"\n\n")[2]])

    def _walk(self, tips: set[str], hidden: set[str], option: str) -> list[list[str]]:
        revisions = lines([*sorted(tips), *(f"^{oid}" for oid in hidden)])
        options = (option, "--topo-order", "--reverse", "--ignore-missing", "--stdin")
        listing = self._objects.checkout.git.text("rev-list", *options, stdin=revisions)
        return [line.split() for line in listing.splitlines()]

    def _added_by(self, key: str, commit: str, bases: list[str]) -> list[Finding]:
        if (found := self._verdicts.get(key)) is None:
            objects = self._objects
            found = [
                Finding(MESSAGE, leak.reason, leak.line) for leak in self._leaks_in_message(commit)
            ]
            tree, *earlier = (objects.commit(oid).tree for oid in (commit, *bases))
            found += self._blobs.new_leaks(_new_versions(objects, tree, earlier), bases)
            self._verdicts.add(key, found)
        return [each._replace(commit=commit) for each in found]


def _new_versions(objects: ObjectStore, root: str, earlier: list[str]) -> Iterator[Version]:
    """The files that none of the `earlier` trees has. What a partial clone lacks cannot leave."""

    def entries(tree: str) -> list[RawEntry]:
        return objects.entries(tree) if objects.describe(tree) else []

    pending = [(b"", root, earlier)]
    while pending:
        folder, tree, earlier = pending.pop()
        new, old = set(entries(tree)), {entry for each in earlier for entry in entries(each)}
        replaced: dict[tuple[bytes, bool], list[str]] = {}
        for mode, name, oid in old - new:
            replaced.setdefault((name, is_tree(mode)), []).append(oid.hex())
        for mode, name, oid in sorted(new - old):
            before = replaced.get((name, is_tree(mode)), [])
            if is_tree(mode):
                pending.append((folder + name + b"/", oid.hex(), before))
            else:
                yield Version(folder + name, Entry(int(mode, 8), oid.hex()), before)


def _not_included(
    checkout: Checkout, found: list[Finding], pathspecs: Sequence[str]
) -> list[Finding]:
    """Matched against the commits, since the files may be gone by now."""
    included: set[bytes] = set()
    for commit in {each.commit for each in found if each.commit} if pathspecs else ():
        if any(each.commit == commit and each.path not in included for each in found):
            diff = start_diff(checkout.git, checkout.empty_tree, commit, pathspecs)
            included.update(each.path for each in differences(diff))
    return [each for each in found if each.path not in included]


def _newest(checkout: Checkout, found: list[Finding]) -> list[str]:
    """The fewest of their commits whose histories hold them all."""
    commits = dict.fromkeys(each.commit for each in found if each.commit)
    return checkout.git.text("merge-base", "--independent", *commits).split()
