"""Environments whose far end is `runner.host`. One connection launches a job and follows it."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport.environments.base import Environment, Unconfirmed
from git_teleport.environments.channel import Channel
from git_teleport.environments.definition import Definition, EnvironmentSetting
from git_teleport.environments.link import HostLink, LinkChannel
from git_teleport.environments.shell import Outdated, Shell
from git_teleport.errors import Failure, NotFound
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.runner import frames
from git_teleport.runner.folder import Folder, jobs_home, share
from git_teleport.runner.git_version import git_problems
from git_teleport.runner.provisions import Provisions, parse_links
from git_teleport.shapes import Json
from git_teleport.units import KIB

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Cargo
    from git_teleport.environments.submodule_bases import SubmoduleBases
    from git_teleport.environments.view_files import ViewFiles
    from git_teleport.runner.job_files import Piece
    from git_teleport.seed.assemble import Thinness

DIRECTORY = EnvironmentSetting("directory", "PATH", "Where the host keeps jobs and checkouts.")
LINK = EnvironmentSetting("link", "NAME=PATH", "Put a folder of the host's in each checkout.", True)
SLOTS = EnvironmentSetting("slots", "N", "Run N jobs at once, and queue the rest; 0 for no limit.")
_WORTH_KEEPING = 128 * KIB


class HostedEnvironment(Environment):
    shell: Shell
    _link: HostLink | None = None
    _answer: Json | None = None
    _view: "ViewFiles | None" = None
    _submodules: "SubmoduleBases | None" = None
    _histories: Iterator[Path] = iter(())  # those yet to be tried

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        if not re.fullmatch("[0-9]{1,4}", slots := definition.get("slots") or "0"):
            hint = "give a number under 10000, or 0 for no limit"
            raise Failure("bad_option", f"'{slots}' is not a number of slots", hint=hint)
        provisions = Provisions(parse_links(definition.get_all("link")), int(slots) or None)
        if provisions.slots:
            self.abilities = self.abilities._replace(has_queue=True)
        # A kind adds what else it has to tell the host.
        self.greeting = frames.Greeting(
            directory=definition.get("directory"),
            provisions=provisions,
            needs_engine=bool(definition.get("image")),
        )

    def begin(self, checkout: Checkout, *, dry_run: bool) -> None:
        self.greeting = self.greeting._replace(
            purpose="check" if dry_run else "launch", checkout_key=checkout_key(checkout)
        )
        self._link = HostLink.opened(self.shell, self.greeting, interactive=True)

    def check(self) -> list[Failure]:
        greeting = self.greeting if self._link else self.greeting._replace(purpose="check")
        try:
            self._link, self._answer = self._greeted(greeting, self._link, interactive=True)
        except Failure as failure:
            return [failure]
        problems = git_problems(str(self._answer.get("git") or ""), self.shell.where)
        return [*problems, *map(frames.failure_in, self._answer.get("problems") or ())]

    def accept(self, batch: "Batch", warn: Warn) -> None:
        if names := self.greeting.provisions.links:
            from git_teleport.runner.links import name_taken

            checkout, tree = batch.captured.checkout, batch.captured.snapshot.files_tree
            for name in names:
                if checkout.git.run("ls-tree", "--full-tree", tree, "--", f":(literal){name}"):
                    raise name_taken(name)
        if after := batch.specs[0].context.after:
            self._connected.ask("after", id=after)

    def pack(self, batch: "Batch") -> "Cargo":
        from git_teleport.environments.batch import Cargo
        from git_teleport.environments.host_history import HostHistory
        from git_teleport.environments.view_files import ViewFiles
        from git_teleport.seed.assemble import Thinness

        base, kept = _base_of(batch), set(self._told("kept"))
        place = f"{self._place} {bool(base)}"
        untagged = batch._replace(captured=batch.captured.without_tags())
        if not base:  # a seed that stands alone is unpacked out of reach of the host's history
            self._view = ViewFiles(batch, place, kept.__contains__)
            return Cargo(untagged.work(Thinness()))
        there = HostHistory(batch, base, self._told("tips"), self._told("shallow"))
        self._view = ViewFiles(batch, place, kept.__contains__, there.commits)
        self._histories, submodules = there.seeds(), self._thin_submodules(batch)
        history, context = next(self._histories, None), batch.specs[0].context
        work = untagged.work(Thinness(since=(base,), trees=there.trees, submodules=submodules))
        starts_plainly = not (self.abilities.has_queue or context.after or context.image)
        is_timed = context.timeout or (context.setup and context.setup.timeout)
        can_wait = batch.is_watched and starts_plainly and not is_timed
        outline = history and can_wait and there.outline(history)
        return Cargo(work, history, bool(there.trees or submodules), outline or None)

    def submit(self, batch: "Batch", cargo: "Cargo") -> int:
        from git_teleport.stores.base import file_digest  # not before the host is greeted

        sent = self._send_files(batch, cargo)

        def put(path: Path) -> str:
            nonlocal sent
            name = f"file_{file_digest(path)}"
            sent += self._send_file(name, path, batch)
            return name

        bases = self._submodules.send(put) if self._submodules else {}
        for spec in self._view.send(batch.specs, put) if self._view else batch.specs:
            self._connected.tell("submit", spec=spec, variables=dict(batch.secrets), bases=bases)
        return sent

    def release(self) -> None:
        link = self._connected
        try:
            link.ask("release")
        except Failure as failure:
            self.close()
            if link.line.reported and link.unanswered > 1:  # it refused something before that
                raise
            raise Unconfirmed(failure.code, failure.message) from None

    def connect(self, job_id: str, *, interactive: bool, inherited: Sequence[int] = ()) -> Channel:
        link, self._link = (
            HostLink.inherited(self.shell, inherited) if inherited else self._link,
            None,
        )
        return LinkChannel(link or self._link_to(job_id, interactive=interactive), job_id)

    def enter(self, job_id: str, *, interactive: bool) -> HostLink:
        link = self._link_to(job_id, interactive=interactive)
        try:
            link.ask("enter", id=job_id)
        except BaseException:
            link.abandon()
            raise
        return link

    def files(self, job_id: str, path: bytes, *, earlier: bool) -> Iterator["Piece"]:
        from git_teleport.runner.job_files import received

        greeting = self.greeting._replace(job=job_id, files=frames.FilesWanted(path, earlier))
        link, answer = self._greeted(greeting, None, interactive=True)
        with contextlib.closing(link), link.explaining():
            if not answer.get("has_job"):
                hint = "a host forgets a job 14 days after its result is taken"
                raise Failure("no_checkout", f"{self.shell.where} has no job {job_id}", hint=hint)
            yield from received(link.line)

    def install(self) -> None:
        self.shell.install(interactive=True)

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            (link.close if self._answer else link.abandon)()

    @property
    def _connected(self) -> HostLink:
        assert self._link, "`check` has passed"
        return self._link

    @property
    def _place(self) -> str:
        return f"{self.name} {self.shell.where} {self.greeting.directory}"

    def _told(self, listing: str) -> list[str]:
        """One of those in the host's greeting."""
        return list(map(str, (self._answer or {}).get(listing) or ()))

    def _thin_submodules(self, batch: "Batch") -> dict[bytes, "Thinness"]:
        if not batch.captured.submodules:
            return {}
        from git_teleport.environments.submodule_bases import SubmoduleBases

        self._submodules = SubmoduleBases(batch, self._place, set(self._told("kept")).__contains__)
        return self._submodules.thinnesses

    def _link_to(self, job_id: str, *, interactive: bool) -> HostLink:
        greeting = self.greeting._replace(purpose="follow", job=job_id)
        link, answer = self._greeted(greeting, None, interactive=interactive)
        if not answer.get("has_job"):
            link.close()
            hint = f"check that '{self.name}' is the same host and account on both machines"
            raise NotFound(f"{self.shell.where} has no job {job_id}", hint=hint)
        return link

    def _greeted(
        self, greeting: frames.Greeting, link: HostLink | None, *, interactive: bool
    ) -> tuple[HostLink, Json]:
        link = link or HostLink.opened(self.shell, greeting, interactive=interactive)
        try:
            try:
                answer = link.answer()
            except Outdated:  # the user had us put it there, so it is ours to keep current
                link.close()
                self.shell.install(interactive=interactive)
                link = HostLink.opened(self.shell, greeting, interactive=interactive)
                answer = link.answer()
            if answer.get("protocol") != frames.PROTOCOL:
                message = f"the runner on {self.shell.where} is from another release"
                raise Failure("version_mismatch", message, hint=self.shell.how_to_install)
        except BaseException:
            link.abandon()
            raise
        return link, answer

    def _send_files(self, batch: "Batch", cargo: "Cargo") -> int:
        sent = 0
        if cargo.history and cargo.outline:
            sent += self._send_file("outline", cargo.outline, batch)
            for spec in batch.specs:  # for whichever supervisor follows it
                share(cargo.history, Folder(jobs_home() / spec.id).late_history)
        elif cargo.history:
            sent += self._send_history(batch, cargo.history)
        sent += self._send_file("seed", cargo.work.path, batch)
        # So that large uncommitted files cross once. Credentials are not left on the host.
        is_large = cargo.work.seed.size > _WORTH_KEEPING and not cargo.outline
        if is_large and _base_of(batch) and not batch.specs[0].context.withheld:
            self._connected.tell("keep")
        if batch.conversation:
            from git_teleport.agents.conversation import repack_for_any_python

            repack_for_any_python(batch.conversation, plain := batch.scratch / "for-any-python")
            sent += self._send_file("conversation", plain, batch)
        return sent

    def _send_file(self, name: str, path: Path, batch: "Batch") -> int:
        with self._connected.explaining():
            return self._connected.line.send_file(name, path, batch.progress)

    def _send_history(self, batch: "Batch", seed: Path) -> int:
        sent = self._send_file("history", seed, batch)
        if not (problem := self._connected.ask("history").get("problem")):
            return sent
        if not (thicker := next(self._histories, None)):
            raise frames.failure_in(problem)
        return sent + self._send_history(batch, thicker)


def checkout_key(checkout: Checkout) -> str:
    """One for each clone, so that unrelated work never shares a checkout or its caches."""
    folder = checkout.common_dir
    name = re.sub(r"[^A-Za-z0-9_]+", "-", folder.parent.name).strip("-")[:40] or "repository"
    clone = f"{os.uname().nodename}\0{folder}\0{folder.stat().st_ino}\0{checkout.object_format}"
    return f"{name}-{hashlib.sha256(os.fsencode(clone)).hexdigest()[:12]}"


def _base_of(batch: "Batch") -> str | None:
    """A paused operation names commits off HEAD's history, so its seed stands alone."""
    snapshot = batch.captured.snapshot
    return None if snapshot.operation else snapshot.head
