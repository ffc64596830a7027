"""What each verb returns. The fields are the keys of its `--json`, so only ever add to them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, dataclass_transform

from git_teleport import shapes
from git_teleport.model.counts import Counts
from git_teleport.model.memo import PlacedMemo
from git_teleport.model.sections import Handover
from git_teleport.model.work import StayedBehind
from git_teleport.repo.refnames import short_name
from git_teleport.shapes import Json
from git_teleport.units import counted

if TYPE_CHECKING:
    from git_teleport.model.session import Session
    from git_teleport.repo.checkout import Checkout
    from git_teleport.seed.assemble import Seed
    from git_teleport.seed.capture.capture import Capture
    from git_teleport.seed.manifest import LeftBehind, Manifest, Snapshot
    from git_teleport.seed.restore.restore import Restored
    from git_teleport.seed.restore.reversal import Undone
    from git_teleport.session.lines.standing import Standing


@dataclass_transform(kw_only_default=True)
class _Fields:
    """Typed like a dataclass, whose generated code would cost every command milliseconds."""

    def __init__(self, **fields: object) -> None:
        declared = (each for cls in type(self).__mro__[-2::-1] for each in cls.__annotations__)
        vars(self).update({name: fields.get(name, getattr(self, name, None)) for name in declared})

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
    already_sent: bool = False
    recipients: Sequence[str] = ()  # of a handover
    command: Sequence[str] = ()  # with which they resume it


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
    memory: tuple[PlacedMemo, ...] = ()


class ResumeReceipt(RestoreReceipt):
    news: list[str]  # a command for each other line that has some
    id: str | None = None  # None if its line has no session
    title: str | None = None
    host: str | None = None
    created_at: str | None = None
    state: str | None = None  # of the line, if there was nothing newer to take
    transcript: ConversationReceipt | None = None
    merged: bool = False
    carried: Sequence[str] = ()  # the ignored files that were written
    conflicts: Sequence[str] = ()  # that a merge has left
    parked: str | None = None  # the branch whose edits left the work tree
    sender: str | None = None  # of a handover, by their own account


class DeliveryReceipt(SeedReceipt):
    """Work that has gone straight into a checkout on another machine."""

    id: str | None  # None after a dry run
    title: str
    to: str  # HOST:DIR
    uploaded_bytes: int
    state: str | None  # the rest are as a resume there would give them
    changed: bool
    undoable: bool
    merged: bool
    conflicts: Sequence[str]
    transcript: ConversationReceipt | None


class UndoReceipt(NamedTuple):
    undone: str  # "resume", "undo", ...
    branch: str
    head: str | None
    files: int
    notes: list[str]
    lines: Sequence[str] = ()  # all that a sync had changed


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


def of_resumed(
    restored: "Restored",
    session: "Session",
    conversation: ConversationReceipt | None,
    news: list[str],
) -> ResumeReceipt:
    return ResumeReceipt(
        **vars(of_restored(restored)),
        id=session.id,
        title=session.title,
        host=session.work.host,
        created_at=session.created_at,
        sender=handover.sender if (handover := session.section(Handover)) else None,
        transcript=conversation,
        conflicts=shapes.to_json(restored.conflicts),
        news=news,
    )


def of_no_news(checkout: "Checkout", standing: "Standing | None", news: list[str]) -> ResumeReceipt:
    branch, head = checkout.current_branch(), checkout.resolve("HEAD")
    receipt = ResumeReceipt(
        directory=str(checkout.top),
        branch=branch and short_name(branch),
        head=head,
        position=short_name(branch) if branch else f"detached {(head or '')[:12]}",
        summary="",
        scope="head",
        has_wip=False,
        counts=Counts(),
        left_behind=[],
        notes=[],
        changed=False,
        undoable=False,
        squashed=False,
        state=standing.state.value if standing else "synced",
        news=news,
    )
    if standing and not standing.is_current:
        receipt.position = short_name(standing.line)
    if standing and (tip := standing.tip) and not tip.ends_line:
        receipt.id, receipt.title, receipt.host = tip.id, tip.title, tip.host
        receipt.created_at, receipt.summary, receipt.has_wip = (
            tip.created_at,
            tip.holds,
            tip.has_wip,
        )
    return receipt


def of_undone(undone: "Undone") -> UndoReceipt:
    before = undone.snapshot
    return UndoReceipt(
        undone.action, position(before), before.head, undone.files, undone.notes, [*undone.lines]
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
