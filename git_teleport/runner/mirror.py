"""The history that a host has been sent of one repository. Its checkouts borrow from it."""

import os
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines

HOME_VARIABLE = "GIT_TELEPORT_CHECKOUTS"
MOST_PACKS = 50
_MOST_TIPS = 64


def checkouts_home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or disk.cache_home() / "checkouts")


class Mirror:
    def __init__(self, repository: str, home: Path | None = None) -> None:
        self._root = (home or checkouts_home()) / repository
        self._top = self._root / "mirror"
        self._tips = self._top / ".git" / "tips"

    def tips(self) -> list[str]:
        """The newest commits and trees that it was sent. Asking runs no git."""
        newest_first = sorted(self._tips.glob("*"), key=lambda path: -path.lstat().st_mtime_ns)
        return [path.name for path in newest_first[:_MOST_TIPS]]

    def checkout(self) -> Checkout | None:
        return Checkout.rooted_at(self._top)

    def take(self, seed: Path, *, with_files: bool = False) -> None:
        """Add a seed's history, fetching from its source what that holds.

        `with_files` also makes the tree of its uncommitted work a tip.
        """
        from git_teleport.seed.bundle import Bundle
        from git_teleport.seed.restore.repository import configure, new_checkout
        from git_teleport.seed.restore.unpack import unpack

        with disk.locked(self._root / "mirror.lock"), open(seed, "rb") as file:
            bundle = Bundle(disk.read_chunks(file))
            if not self._top.exists():
                with new_checkout(self._top, bundle.header.object_format, None) as new:
                    new.git.run("config", "gc.auto", "0")
            checkout = Checkout.at(self._top)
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
            manifest = unpacked.manifest
            tips = [*manifest.snapshot.commits, *[manifest.snapshot.files_tree] * with_files]
            # Nothing is ever unpinned, since a checkout may depend on it.
            pins = (f"update refs/teleport/tips/{oid} {oid}" for oid in tips)
            checkout.git.run("update-ref", "--stdin", stdin=lines(pins))
            refs = {n: o for n, o in bundle.header.refs.items() if n.startswith("refs/tags/")}
            for branch in (manifest.upstream, manifest.default_branch):
                if branch and branch.oid and branch.remote != "." and checkout.resolve(branch.oid):
                    refs[branch.tracking_ref] = branch.oid
            updates = lines(f"update {name} {oid}" for name, oid in refs.items())
            checkout.git.run("update-ref", "--stdin", stdin=updates, ok=(0, 128))
            for oid in tips:
                (disk.private_directory(self._tips) / oid).touch()
            if len(list(checkout.objects_dir.glob("pack/*.pack"))) > MOST_PACKS:
                checkout.git.succeeds("repack", "-adq", "--keep-unreachable")
