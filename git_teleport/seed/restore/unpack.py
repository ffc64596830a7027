"""Taking in a seed's objects, and checking that it is whole and what it claims to be."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from git_teleport.errors import BadSeed, Failure
from git_teleport.repo import seed_refs
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed, Process, lines
from git_teleport.seed import limits
from git_teleport.seed.bundle import Bundle, Header, check_header
from git_teleport.seed.manifest import Manifest, Snapshot, parse_manifest
from git_teleport.seed.pack import inspection
from git_teleport.seed.restore.kinship import Kinship
from git_teleport.seed.restore.quarantine import Quarantine, blame_seed
from git_teleport.seed.tree_checks import check_unfolding
from git_teleport.units import MIB

_HEAD = "HEAD^{tree}"
_MOST_UNPACKED_TOGETHER = 32 * MIB  # of each seed


class Base(NamedTuple):
    """A seed that holds history for others."""

    tip: str
    chunks: Callable[[], Iterable[bytes]]


class Unpacked(NamedTuple):
    quarantine: Quarantine
    header: Header
    manifest: Manifest
    base_refs: dict[str, str]

    @property
    def view(self) -> Checkout:
        return self.quarantine.view


@contextlib.contextmanager
def unpack(
    checkout: Checkout,
    bundle: Bundle,
    bases: Sequence[Base] = (),
    *,
    vouched: bool = False,
    is_disposable: bool = False,
) -> Iterator[Unpacked]:
    """Nothing stays unless `quarantine.admit` is called. `vouched` skips the test of kinship.

    A checkout that `is_disposable` is deleted if this fails, which it may do as the block ends.
    """
    kinship = Kinship(checkout, bundle.header, vouched=vouched)
    leading = bundle.leading_manifest()
    with Quarantine(checkout) as quarantine, contextlib.ExitStack() as stack:
        missing = kinship.missing(quarantine)
        kinship.refuse_stranger(leading)
        base_refs: dict[str, str] = {}
        if missing and bases:
            have = checkout.lookup(base.tip for base in bases)
            for base in [base for base in bases if base.tip not in have] or bases:
                older = Bundle(base.chunks())
                theirs = Kinship(checkout, older.header, vouched=vouched)
                _supply(theirs, theirs.missing(quarantine), older.leading_manifest())
                quarantine.index(older)
                _manifest_in(quarantine, older.header, None)
                base_refs |= older.header.refs
            missing = kinship.missing(quarantine)
        _supply(kinship, missing, leading)
        quarantine.index(bundle)
        manifest = _manifest_in(quarantine, bundle.header, leading)
        seeds = [(bundle.header, manifest)]
        stack.enter_context(_checking(quarantine, seeds, is_disposable=is_disposable))
        kinship.confirm(quarantine.view, manifest)
        yield Unpacked(quarantine, bundle.header, _disarmed(manifest), base_refs)


@contextlib.contextmanager
def unpack_together(
    checkout: Checkout, seeds: Mapping[str, bytes]
) -> Iterator[dict[str, Unpacked]]:
    """Those that only add a little to commits which are here. To admit one is to admit all.

    The rest are for `unpack`, as are all if this fails: it cannot tell which is to blame.
    """
    with Quarantine(checkout) as quarantine:
        chosen, packs = {}, []
        allowance = min(limits.unpacked_size_limit(checkout.config), _MOST_UNPACKED_TOGETHER)
        for name, content in seeds.items():
            with contextlib.suppress(Failure):
                bundle = Bundle([content])
                header, leading = bundle.header, bundle.leading_manifest()
                missing = Kinship(checkout, header, vouched=False).missing(quarantine)
                if (
                    leading
                    and header.prerequisites
                    and not missing
                    and _is_plain(checkout, leading)
                ):
                    pack = b"".join(bundle.pack())
                    inspection.inspect([pack], header.object_format, allowance)
                    chosen[name] = header, leading
                    packs.append(pack)
        if chosen:
            quarantine.index_together(packs, allowance)
            checked = [
                (header, _manifest_in(quarantine, header, m)) for header, m in chosen.values()
            ]
            with _checking(quarantine, checked, is_disposable=False):
                pass
        yield {
            name: Unpacked(quarantine, header, _disarmed(manifest), {})
            for name, (header, manifest) in chosen.items()
        }


def _is_plain(checkout: Checkout, manifest: Manifest) -> bool:
    """It brings nothing but objects, and leans on none that would have to be fetched."""
    extras = (manifest.shallow, manifest.squashed_commits, manifest.lfs, manifest.partial)
    return not (any(extras) or checkout.is_partial)


def _disarmed(manifest: Manifest) -> Manifest:
    if not manifest.snapshot.operation:
        return manifest
    from git_teleport.seed.disarm import disarm

    operation, notes = disarm(manifest.snapshot.operation)
    snapshot = manifest.snapshot._replace(operation=operation)
    return manifest._replace(snapshot=snapshot, notes=(*manifest.notes, *notes))


def _supply(kinship: Kinship, missing: list[str], manifest: Manifest | None) -> None:
    if missing and manifest and manifest.fetchable:
        kinship.fetch(manifest, missing)
    elif missing:
        raise Failure(
            "missing_base",
            "the seed builds on commits that are not here",
            hint="restore it in a clone that has them, fetching first if need be",
            details=missing,
        )


def _manifest_in(quarantine: Quarantine, header: Header, leading: Manifest | None) -> Manifest:
    try:
        if seed_refs.META not in header.refs:
            from git_teleport.seed.restore.plain import infer_manifest

            return infer_manifest(quarantine, header)
        name = f"{header.refs[seed_refs.META]}:manifest.json"
        [document] = quarantine.read([name])
        manifest = parse_manifest(document, header.oid_length)
        check_header(header, manifest)
        quarantine.take_extras(manifest)
    except GitFailed as error:
        raise blame_seed(error) from None
    if leading and leading != manifest:
        raise BadSeed("the seed has two manifests")
    return manifest


@contextlib.contextmanager
def _checking(
    quarantine: Quarantine, seeds: Sequence[tuple[Header, Manifest]], *, is_disposable: bool
) -> Iterator[None]:
    """The walk of a whole history is slow, so a disposable repository is used meanwhile."""
    view = quarantine.view
    named = [(manifest.snapshot, _expected(view, header, manifest)) for header, manifest in seeds]
    # Without its trees, a partial clone cannot tell which objects its remote has promised.
    options = ["--objects", "--quiet", "--stdin", *["--missing=allow-any"] * view.is_partial]
    oids = [*(header.refs for header, _ in seeds), *(expected for _, expected in named)]
    tips = lines({oid for each in oids for oid in each.values()})
    if is_disposable and not any(header.prerequisites for header, _ in seeds):
        _check_named(quarantine, named)
        quarantine.admit()  # or they would move under the walk
        with _walking(view.git.start("rev-list", *options, stdin=tips)):
            yield
    else:
        with _walking(view.git.start("rev-list", *options, "--not", "--all", stdin=tips)):
            _check_named(quarantine, named)
        yield


@contextlib.contextmanager
def _walking(walk: Process) -> Iterator[None]:
    """Ends with its verdict, which is also the better reason for a git that fails in the block."""

    def conclude() -> None:
        try:
            walk.output()
        except GitFailed as error:
            raise blame_seed(error) from None

    with walk:
        try:
            yield
        except Failure as failure:
            if not isinstance(failure, BadSeed):
                conclude()
            raise
        conclude()


def _expected(view: Checkout, header: Header, manifest: Manifest) -> dict[str, str]:
    snapshot = manifest.snapshot
    blobs = [*snapshot.blobs, *manifest.lfs.values(), *(each.seed for each in manifest.submodules)]
    branches = [oid for name, oid in header.refs.items() if name.startswith("refs/heads/")]
    expected = {f"{oid}^{{commit}}": oid for oid in (*snapshot.commits, *branches)}
    expected |= {f"{oid}^{{tree}}": oid for oid in (snapshot.index_tree, snapshot.files_tree)}
    expected |= {f"{oid}^{{blob}}": oid for oid in blobs}
    expected[f"{snapshot.head or view.empty_tree}^{{tree}}"] = snapshot.head_tree
    return expected


def _check_named(quarantine: Quarantine, named: Sequence[tuple[Snapshot, dict[str, str]]]) -> None:
    base = quarantine.lookup([_HEAD]).get(_HEAD)
    for snapshot, expected in named:
        trees = (snapshot.head_tree, snapshot.index_tree, snapshot.files_tree)
        check_unfolding(quarantine.objects, base, trees)
        if quarantine.lookup(expected) != expected:
            raise BadSeed("the seed's manifest does not describe its objects")
