"""The history that a host has been sent of one repository. Its checkouts borrow from it."""

import os
import re
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.session import Source
from git_teleport.repo.checkout import Checkout, shallow_in
from git_teleport.repo.git import Git, GitFailed, lines
from git_teleport.repo.refnames import is_object_id, is_valid_branch
from git_teleport.runner.kept_files import KeptFiles
from git_teleport.runner.shallow import deepen

HOME_VARIABLE = "GIT_TELEPORT_CHECKOUTS"
MOST_PACKS = 50
_MOST_TIPS = 64
_EVERY_BRANCH_AND_TAG = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")


def checkouts_home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or disk.cache_home() / "checkouts")


class Mirror:
    def __init__(self, checkout_key: str, home: Path | None = None) -> None:
        self._root = (home or checkouts_home()) / checkout_key
        self._top = self._root / "mirror"
        self._tips = self._top / ".git" / "tips"
        self.unfinished = self._root / "unfinished"  # holds seeds that are still on their way
        self.kept = KeptFiles(self._root)

    def tips(self) -> list[str]:
        """The newest commits and trees that it was sent. Asking runs no git."""
        newest_first = sorted(self._tips.glob("*"), key=lambda path: -path.lstat().st_mtime_ns)
        return [path.name for path in newest_first[:_MOST_TIPS]]

    def shallow_commits(self) -> frozenset[str]:
        return shallow_in(self._top / ".git")

    def checkout(self) -> Checkout | None:
        return Checkout.rooted_at(self._top)

    def created(self, object_format: str) -> Checkout:
        """Empty, unless another has been quicker."""
        with disk.locked(self._root / "mirror.lock"):
            return self._opened(object_format)

    def take(self, seed: Path, *, with_files: bool = False) -> None:
        """Add a seed's history, fetching from its source what that holds.

        `with_files` also makes the tree of its uncommitted work a tip.
        """
        from git_teleport.seed.bundle import Bundle
        from git_teleport.seed.restore.repository import configure
        from git_teleport.seed.restore.unpack import unpack

        with disk.locked(self._root / "mirror.lock"), open(seed, "rb") as file:
            bundle = Bundle(disk.read_chunks(file))
            checkout = self._opened(bundle.header.object_format)
            if leading := bundle.leading_manifest():
                for name in checkout.config.subsections("remote"):  # they may have moved
                    checkout.git.run("config", "--remove-section", f"remote.{name}", ok=(0, 128))
                leading = leading._replace(
                    sparse=None, partial=leading.partial or checkout.is_partial
                )
                configure(checkout.git, checkout.git_dir, leading)
                checkout = Checkout.at(self._top)
            with unpack(checkout, bundle, vouched=True) as unpacked:
                unpacked.quarantine.admit()
            deepen(checkout)
            manifest = unpacked.manifest
            tips = [*manifest.snapshot.commits, *[manifest.snapshot.files_tree] * with_files]
            self._pin(checkout, tips)
            refs = {n: o for n, o in bundle.header.refs.items() if n.startswith("refs/tags/")}
            for branch in (manifest.upstream, manifest.default_branch):
                if branch and branch.oid and branch.remote != "." and checkout.resolve(branch.oid):
                    refs[branch.tracking_ref] = branch.oid
            updates = lines(f"update {name} {oid}" for name, oid in refs.items())
            checkout.git.run("update-ref", "--stdin", stdin=updates, ok=(0, 128))

    def fetch(self, source: Source) -> tuple[Checkout, str, str | None]:
        """Add its branches and tags. Returns the commit of its revision, and the branch if any."""
        wanted = source.revision or "HEAD"
        try:
            git = Git(Path("/")).with_environment(GIT_TERMINAL_PROMPT="0")
            listing = git.text("ls-remote", "--symref", "--", source.url)
            offered = {name: at for at, name in re.findall(r"^(\w+)\t(.+)$", listing, re.M)}
            names = (wanted, f"refs/heads/{wanted}", f"refs/tags/{wanted}")
            ref = next((name for name in names if name in offered), None)
            if not (ref or is_object_id(wanted)):
                raise _unavailable(source, [f"it has no '{wanted}'"])
            oid = offered[ref] if ref else wanted
            with disk.locked(self._root / "mirror.lock"):
                checkout = self._opened("sha256" if len(oid) == 64 else "sha1")
                checkout.git.run("config", "--", "remote.origin.url", source.url)
                online = checkout.online.with_environment(GIT_TERMINAL_PROMPT="0")
                online.run("fetch", "--quiet", "--prune", "--", source.url, *_EVERY_BRANCH_AND_TAG)
                if not checkout.resolve(oid):
                    online.run("fetch", "--quiet", "--", source.url, ref or oid)
                if not (commit := checkout.resolve(oid)):
                    raise _unavailable(source, [f"'{wanted}' is not a commit"])
                self._pin(checkout, [commit])
        except GitFailed as error:
            raise _unavailable(source, error.details) from None
        if default := re.search(r"^ref: refs/heads/(.+)\tHEAD$", listing, re.M):
            ref = f"refs/heads/{default[1]}" if ref == "HEAD" else ref
            checkout.git.succeeds("remote", "set-head", "origin", "--", default[1])
        return Checkout.at(self._top), commit, ref if ref and is_valid_branch(ref) else None

    def _opened(self, object_format: str) -> Checkout:
        from git_teleport.seed.restore.repository import new_checkout

        if not self._top.exists():
            with new_checkout(self._top, object_format, None) as new:
                new.git.run("config", "gc.auto", "0")
        return Checkout.at(self._top)

    def _pin(self, checkout: Checkout, tips: list[str]) -> None:
        """Nothing is ever unpinned, since a checkout may depend on it."""
        pins = (f"update refs/teleport/tips/{oid} {oid}" for oid in tips)
        checkout.git.run("update-ref", "--stdin", stdin=lines(pins))
        for oid in tips:
            (disk.private_directory(self._tips) / oid).touch()
        if len(list(checkout.objects_dir.glob("pack/*.pack"))) > MOST_PACKS:
            checkout.git.succeeds("repack", "-adq", "--keep-unreachable")


def _unavailable(source: Source, details: list[str]) -> Failure:
    return Failure(
        "missing_base",
        f"'{source.url}' could not be fetched",
        hint=f"check the source, and that {os.uname().nodename} may read it",
        details=details,
    )
