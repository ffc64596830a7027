"""What each verb returns. The fields are the keys of its `--json`, so only ever add to them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, dataclass_transform

from git_teleport import shapes
from git_teleport.model.counts import Counts
from git_teleport.model.work import StayedBehind
from git_teleport.repo.refnames import short_name
from git_teleport.shapes import Json
from git_teleport.units import counted

if TYPE_CHECKING:
    from git_teleport.seed.assemble import Seed
    from git_teleport.seed.capture.capture import Capture
    from git_teleport.seed.manifest import LeftBehind, Manifest, Snapshot
    from git_teleport.seed.restore.restore import Restored


@dataclass_transform(kw_only_default=True)
class _Fields:
    """Typed like a dataclass, whose generated code would cost every command milliseconds."""

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def _asdict(self) -> Json:
        return dict(vars(self))


class Receipt(_Fields):
    """Work that has left or arrived."""

    directory: str  # the top of the work tree
    branch: str | None
    head: str | None
    position: str  # for people, like `summary`
    summary: str
    scope: str
    has_wip: bool
    counts: Counts
    left_behind: list[StayedBehind]
    notes: list[str]


class SeedReceipt(Receipt):
    bundle_size_bytes: int


class SendReceipt(SeedReceipt):
    id: str | None  # None after a dry run
    title: str
    file_id: str | None
    uploaded_bytes: int
    size_bytes: int  # of all that is new to the store, in a dry run too
    session_url: str | None
    store: str
    this_machine_only: bool


class RestoreReceipt(Receipt):
    changed: bool
    undoable: bool
    squashed: bool  # older commits stayed behind


class ConversationReceipt(NamedTuple):
    """See `agents.conversation.Installed`."""

    agent: str
    conversation_id: str
    path: str
    outcome: str
    command: list[str]


class ResumeReceipt(RestoreReceipt):
    id: str
    title: str
    transcript: ConversationReceipt | None


class UndoReceipt(NamedTuple):
    undone: str  # "resume", "undo", ...
    branch: str
    head: str | None
    files: int
    notes: list[str]


def of_seed(seed: "Seed", captured: "Capture") -> SeedReceipt:
    manifest = seed.manifest
    work = _of_work(str(captured.checkout.top), manifest, manifest.snapshot)
    work.has_wip = work.has_wip or any(manifest.counts[1:])
    work.left_behind = stayed_behind(captured.all_left_behind())
    return SeedReceipt(**vars(work), bundle_size_bytes=seed.size)


def of_restored(restored: "Restored") -> RestoreReceipt:
    manifest = restored.manifest
    work = _of_work(str(restored.directory), manifest, restored.snapshot)
    work.notes = list(restored.notes)
    return RestoreReceipt(
        **vars(work),
        changed=restored.changed,
        undoable=restored.undoable,
        squashed=manifest.scope == "squashed" and bool(manifest.shallow),
    )


def stayed_behind(left: Iterable["LeftBehind"]) -> list[StayedBehind]:
    return [StayedBehind(shapes.to_json(each.path), each.reason) for each in left]


def position(snapshot: "Snapshot") -> str:
    branch = snapshot.working_branch
    return short_name(branch) if branch else f"detached {(snapshot.head or '')[:12]}"


def work_summary(manifest: "Manifest") -> str:
    parts = [str(manifest.counts)] if manifest.header_digest else ["a plain git bundle"]
    if manifest.submodules:
        parts.append(counted(len(manifest.submodules), "submodule"))
    if manifest.lfs:
        parts.append(counted(len(manifest.lfs), "LFS object"))
    if manifest.snapshot.operation:
        parts.append(f"a paused {manifest.snapshot.operation.name}")
    return ", ".join(parts)


def _of_work(directory: str, manifest: "Manifest", snapshot: "Snapshot") -> Receipt:
    return Receipt(
        directory=directory,
        branch=short_name(snapshot.branch) if snapshot.branch else None,
        head=snapshot.head,
        position=position(snapshot),
        summary=work_summary(manifest),
        scope=manifest.scope,
        has_wip=snapshot.has_wip,
        counts=manifest.counts,
        left_behind=stayed_behind(manifest.left_behind),
        notes=list(manifest.notes),
    )
