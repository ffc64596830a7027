"""Whether a seed belongs to a repository, and fetching the history that a thin one left out."""

from collections.abc import Collection

from git_teleport.errors import Failure, Refusal
from git_teleport.repo import identity, remotes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import parse_commit
from git_teleport.repo.git import GitFailed
from git_teleport.repo.reader import ObjectReader
from git_teleport.seed.bundle import Header
from git_teleport.seed.manifest import Manifest
from git_teleport.seed.restore.quarantine import Quarantine

_FETCH = (
    "--quiet",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
    "--no-prune",
)
_MOST_TIPS = 1000


class Kinship:
    """Commits decide. URLs count only when a shallow history leaves the commits unable to."""

    def __init__(self, checkout: Checkout, header: Header, *, vouched: bool) -> None:
        self._checkout = checkout
        self._header = header
        self._proven = vouched
        if header.object_format != checkout.object_format:
            raise self._mismatch(
                f"uses {header.object_format}, and this one {checkout.object_format}"
            )

    def missing(self, quarantine: Quarantine) -> list[str]:
        present = quarantine.lookup(self._header.prerequisites)
        if present and not quarantine.size:
            self._proven = True
        return [oid for oid in self._header.prerequisites if oid not in present]

    def refuse_stranger(self, manifest: Manifest | None) -> None:
        """Before anything is unpacked or fetched, where the manifest is enough to tell."""
        can_tell = manifest and manifest.roots and not self._checkout.shallow_commits()
        if manifest and can_tell and not self._look_for_shared_commits(manifest):
            raise self._mismatch("shares no history with this one")

    def fetch(self, manifest: Manifest, missing: Collection[str]) -> None:
        """From our own remotes if they will do, and only then from the URL in the seed."""
        checkout, default = self._checkout, manifest.default_branch
        source = next((r for r in manifest.remotes if default and r.name == default.remote), None)
        if not (default and source):
            return
        ours = remotes.remotes_of(checkout)
        twin = remotes.counterpart(source, ours)
        attempts = []
        if twin and self._look_for_kinship(manifest):
            tracking = default._replace(remote=twin.name).tracking_ref
            attempts.append([twin.name, f"+{default.branch}:{tracking}"])
        names = [
            name for name in checkout.config.subsections("remote") if remotes.is_valid_name(name)
        ]
        names.sort(key=lambda name: not twin or name != twin.name)
        attempts += (["--no-tags", name, *missing] for name in names)
        if self._look_for_kinship(manifest) and source.url not in (r.url for r in ours):
            attempts += (["--no-tags", source.url, *refs] for refs in ([default.branch], missing))
        problems = []
        for arguments in attempts:
            try:
                checkout.online.run("fetch", *_FETCH, *arguments)
            except GitFailed as error:
                if error.code == "disk_full":
                    raise
                problems += error.details[:1]
            if len(checkout.lookup(missing)) == len(missing):
                self._proven = True
                return
        if not self._look_for_kinship(manifest):
            raise self._mismatch("shares no history with this one")
        raise Failure(
            "missing_base",
            f"the work builds on {next(iter(missing))[:12]}, which could not be fetched "
            f"from '{source.url}'",
            hint="check your access to that remote, or send again with 'send --self-contained'",
            details=dict.fromkeys(problems),
        )

    def confirm(self, view: Checkout, manifest: Manifest) -> None:
        """Once the seed's own history can be walked."""
        if self._look_for_kinship(manifest):
            return
        tips = self._tips()
        for commit in manifest.snapshot.commits[:1]:
            if view.git.text("merge-base", commit, *tips, ok=(0, 1)):
                return
        # A shallow clone's commits hide their parents, which the seed may have.
        if cut := self._checkout.shallow_commits():
            with ObjectReader(self._checkout.git) as reader:
                edge = [parse_commit(each) for each in map(reader.read, cut) if each]
            if view.lookup(parent for commit in edge for parent in commit.parents):
                return
        raise self._mismatch("shares no history with this one")

    def _look_for_shared_commits(self, manifest: Manifest) -> bool:
        """A repository with no commits yet is anyone's kin."""
        if not self._proven:
            branches = (manifest.upstream, manifest.default_branch)
            witnesses = [*manifest.snapshot.commits, *manifest.roots, *manifest.shallow]
            witnesses += (branch.oid for branch in branches if branch and branch.oid)
            self._proven = bool(self._checkout.lookup(witnesses)) or not self._tips()
        return self._proven

    def _look_for_kinship(self, manifest: Manifest) -> bool:
        if self._look_for_shared_commits(manifest):
            return True
        has_whole_history = manifest.snapshot.head and not (
            manifest.shallow or self._header.prerequisites
        )
        if (manifest.roots or has_whole_history) and not self._checkout.shallow_commits():
            return False
        return identity.share_a_url(remotes.remotes_of(self._checkout), manifest.remotes)

    def _tips(self) -> list[str]:
        options = ("--no-walk", "--branches", "--remotes", "--ignore-missing", "HEAD", "--")
        return self._checkout.git.text("rev-list", *options).split()[:_MOST_TIPS]

    def _mismatch(self, reason: str) -> Refusal:
        return Refusal(
            "repo_mismatch",
            f"the work is from another repository, which {reason}",
            hint="run this in a clone of that repository, or name a new directory for it",
        )
