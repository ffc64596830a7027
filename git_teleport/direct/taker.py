"""The end that the work arrives at, by the same path as any resume."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.direct.errand import Holdings, Reply, content_of, unintelligible
from git_teleport.errors import Failure
from git_teleport.model.descent import Descent
from git_teleport.model.session import SESSION_ID, Session, parse_session
from git_teleport.progress import Progress, silent
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.refnames import short_name
from git_teleport.runner.frames import Frames
from git_teleport.seed.positions import Positions
from git_teleport.seed.restore.unpack import Base
from git_teleport.session import receipts
from git_teleport.session.lines.arrival import DirectArrival
from git_teleport.session.lines.examination import Examination
from git_teleport.session.lines.held import Held, held_in
from git_teleport.session.lines.shared import SharedSeeds
from git_teleport.session.lines.standing import LineState, Standing, standings
from git_teleport.session.lines.tips import Sighting, Tip, descent_of, is_in_a_line, point_of
from git_teleport.session.receipts import ResumeReceipt
from git_teleport.session.resume import ResumeOptions, install_conversation, take
from git_teleport.shapes import Json

_MOST_FILES = 8


class Spool:
    """The offered files, which can be read while they are still coming, and again afterwards."""

    def __init__(
        self, line: Frames, names: Sequence[str], folder: Path, progress: Progress
    ) -> None:
        self.paths = {name: folder / str(number) for number, name in enumerate(names)}
        self._whole: set[str] = set()
        self._steps = self._receive(line, progress)
        for path in self.paths.values():
            path.touch()

    def chunks(self, name: str) -> Iterator[bytes]:
        with open(self.paths[name], "rb") as file:
            yield from disk.read_chunks(file)
            while name not in self._whole and next(self._steps, False):
                yield from disk.read_chunks(file)

    def finish(self) -> None:
        for _ in self._steps:
            pass

    def _receive(self, line: Frames, progress: Progress) -> Iterator[bool]:
        for name, path in self.paths.items():
            if (frame := line.receive())["kind"] != "file":
                raise unintelligible("a file was expected")
            with open(path, "ab") as file:
                for chunk in line.payload(frame):
                    file.write(chunk)
                    file.flush()
                    progress("Receiving", file.tell(), frame["size"])
                    yield True
            self._whole.add(name)


def take_offer(
    line: Frames,
    await_offer: Callable[[], Json],
    checkout: Checkout | None,
    holdings: Holdings,
    options: ResumeOptions,
    *,
    force: bool = False,
    remember_source: Callable[[Path], list[str]] = lambda _: [],
    progress: Progress = silent,
) -> ResumeReceipt:
    """Into `checkout` or a new work tree of it; with none, into a new directory."""
    replaced = None if options.way == "worktree" else checkout
    held = held_in(replaced) if replaced and not force else None  # while the giver is packing
    session, names = _checked(await_offer())
    session = _on_its_twin(session, replaced) if replaced else session
    config = checkout.config if checkout else Config.read()
    with disk.scratch_directory(checkout.shared_state if checkout else disk.cache_home()) as folder:
        spool = Spool(line, names, folder, progress)
        talk = spool.chunks("conversation") if "conversation" in names else None
        talk = None if options.dry_run else talk
        standing = _standing(replaced, held, session) if replaced and held else None
        if replaced and standing and not _is_to_be_taken(standing, replaced, session):
            receipt = receipts.of_no_news(replaced, standing, [])
            if standing.state == LineState.SYNCED and standing.head != session.work.head:
                receipt.state = LineState.UNSENT.value  # it is ahead, by commits that are pushed
            if not standing.is_current:
                receipt.notes.append("this work tree is on another branch")
            if talk:
                receipt.transcript = _conversation_alone(talk, replaced)
            receipt.notes += [] if options.dry_run else remember_source(replaced.top)
            spool.finish()
            return receipt
        tips = [name for name in names if name not in ("conversation", "seed")]
        seeds = [Base(name, functools.partial(spool.chunks, name)) for name in (*tips, "seed")]
        arrival = DirectArrival(seeds, session, replaced)
        receipt = take(arrival, standing, talk, checkout, config, options, remember_source)
        with contextlib.suppress(Failure, OSError):  # the work is here all the same
            spool.finish()
            if not options.dry_run:
                kept = SharedSeeds(replaced or Checkout.at(Path(receipt.directory)))
                kept.keep_only_copy(point_of(session), spool.paths["seed"], holdings.trees)
        return receipt


def reply_of(receipt: ResumeReceipt) -> Reply:
    fields = {name: getattr(receipt, name) for name in Reply._fields}
    return shapes.from_json(Reply, shapes.to_json(fields))


def _checked(offer: Json) -> tuple[Session, list[str]]:
    names = content_of(offer, "offer", list[str])
    session = parse_session(shapes.dumps(offer.get("session")))
    session.check_readable()
    session.check_supported()
    descent = session.section(Descent)
    if not (descent and descent.replica and is_in_a_line(session)) or Tip.of(session).is_stash:
        raise unintelligible("it is not of a checkout's work")
    is_plain = all(name.isalnum() for name in names) and len(set(names)) == len(names)
    if "seed" not in names or not is_plain or len(names) > _MOST_FILES:
        raise unintelligible("it does not list its files")
    return session, names


def _on_its_twin(session: Session, checkout: Checkout) -> Session:
    """Work that --worktree gave a new branch at one end is still the work on the old one."""
    descent, ours = descent_of(session), checkout.current_branch()
    if not ours or not (_is_named_after(ours, descent.line) or _is_named_after(descent.line, ours)):
        return session
    position = Positions(checkout).get(ours)
    if not position or position.version.keys().isdisjoint(descent.version):
        return session
    return session.with_sections(descent._replace(line=ours))


def _is_named_after(branch: str, original: str) -> bool:
    stem = re.escape(short_name(original).replace("/", "-"))
    return bool(re.fullmatch(rf"refs/heads/{stem}-{SESSION_ID.pattern}(-\d+)?", branch))


def _standing(checkout: Checkout, held: Held, session: Session) -> Standing:
    """As if the session were all that a store held."""
    tip = Tip.of(session)
    found = standings(Examination(checkout, held), Sighting("", 0, [tip], [], {}))
    return next(each for each in found if each.line == tip.line)


def _is_to_be_taken(standing: Standing, checkout: Checkout, session: Session) -> bool:
    """News is, and so is work that has since left this work tree. It never goes backwards."""
    point = point_of(session)
    if standing.has_news or point.is_within(standing.equals):
        return True
    position = Positions(checkout).get(standing.line)
    has_left = standing.is_parked or not (standing.is_current or standing.state == LineState.UNSENT)
    return has_left and (not position or position.is_behind(point))


def _conversation_alone(
    packed: Iterator[bytes], checkout: Checkout
) -> receipts.ConversationReceipt:
    from git_teleport.agents.conversation import receive

    with receive(packed) as talk:
        return install_conversation(talk, checkout.top, (), checkout.config)
