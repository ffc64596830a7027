"""A job is its session: `environment_id`, `session_context` and the first events say all of it."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from git_teleport.errors import Failure
from git_teleport.model.events import (
    LARGEST_SCREEN,
    Diff,
    Message,
    PermissionMode,
    PreviewOfWork,
    dump_event,
    parse_event,
)
from git_teleport.model.sections import History
from git_teleport.model.session import SESSION_ID, Session, SessionContext, Source
from git_teleport.repo import urls
from git_teleport.repo.refnames import JOB_BRANCHES, is_object_id, is_valid_branch
from git_teleport.shapes import Json

CHECKOUT_KEY = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")
# Neither an option, nor one of the paths that podman also takes, such as dir:/x.
IMAGE_NAME = re.compile(
    r"(?a)(?=.{1,500}$)(\w[\w.-]*:\d+/)?\w[\w.-]*(/\w[\w.-]*)*(:\w[\w.-]*)?(@\w+:[0-9a-f]+)?"
)


class JobSpec(NamedTuple):
    session: Session
    events: tuple[Json, ...] = ()

    @classmethod
    def of(cls, session: Session, events: Iterable[Json]) -> Self:
        """Keeps only the events that instruct."""
        return cls(session, tuple(each for each in events if _instructs(each)))

    @property
    def id(self) -> str:
        return self.session.id

    @property
    def context(self) -> SessionContext:
        return self.session.session_context

    @property
    def source(self) -> Source | None:
        return next(iter(self.context.sources), None)

    @property
    def prompt(self) -> str:
        said = map(parse_event, self.events)
        return "\n\n".join(each.text for each in said if isinstance(each, Message))

    @property
    def permission_mode(self) -> str | None:
        said = map(parse_event, reversed(self.events))
        return next((each.mode for each in said if isinstance(each, PermissionMode)), None)

    @property
    def is_for_agent(self) -> bool:
        return not self.context.command

    @property
    def opening_conversation(self) -> str | None:
        """The file of the one that it began with. Its record names the one that it ended with."""
        session, context = self.session, self.context
        result, transcript, history = session.result, session.transcript, session.section(History)
        others = {*context.base_file_ids, context.seed_bundle_file_id, *context.view.file_ids}
        others |= {history and history.file_id, result and result.file_id}
        others |= {session.work.preview_file_id, result and result.preview_file_id}
        others.add(transcript.file_id if transcript and result and result.conversation_id else None)
        return next((each for each in session.file_ids if transcript and each not in others), None)

    @property
    def branch(self) -> str | None:
        """Where its outcome should land."""
        for outcome in self.context.outcomes:
            return next(iter(outcome.git_info.branches), f"{JOB_BRANCHES}{self.id}")
        return None

    @property
    def last_commit_note(self) -> str:
        """Ends the message of the commit that is made for it."""
        return f"What job {self.id} left uncommitted."

    @property
    def spare_branch(self) -> str:
        """Where it lands if it may not move `branch`."""
        stem = (self.branch or "job").removeprefix(JOB_BRANCHES).removesuffix(f"-{self.id}")
        return f"{JOB_BRANCHES}{stem.replace('/', '-')}-{self.id}"

    @property
    def checkout_key(self) -> str:
        context = self.context
        origin = self.source.url if self.source else context.seed_bundle_file_id or self.id
        return context.checkout_key or hashlib.sha256(os.fsencode(origin)).hexdigest()[:16]

    def branch_to_push(self, *, holds_wip: bool) -> str:
        """Work in progress reaches a remote only under teleport/."""
        is_unrestricted = self.source and self.source.allow_unrestricted_git_push and not holds_wip
        if self.branch and (is_unrestricted or self.branch.startswith(JOB_BRANCHES)):
            return self.branch
        return self.spare_branch

    def require_variables(self, given: Iterable[str], command: str) -> None:
        """Of a job that is to follow from this one. `command` would start it."""
        if missing := sorted(set(self.context.write_only_names).difference(given)):
            names = ", ".join(missing)
            raise Failure(
                "variables_needed",
                f"job {self.id} had write-only variables, which no record holds: {names}",
                hint=f"give each again, as in '{command} -e {missing[0]}'",
            )

    def with_context(self, context: SessionContext) -> Self:
        return self._replace(session=self.session._replace(session_context=context))

    def with_files(self, seed: str | None, bases: Sequence[str], conversation: str | None) -> Self:
        """As a store has named them."""
        context = self.context._replace(seed_bundle_file_id=seed, base_file_ids=tuple(bases))
        file_ids = tuple(filter(None, (*bases, seed, conversation, *context.view.file_ids)))
        session = self.session._replace(session_context=context, file_ids=file_ids)
        if conversation and (transcript := session.transcript):
            session = session.with_sections(transcript._replace(file_id=conversation))
        return self._replace(session=session)

    def check(self, *, has_seed: bool = False) -> None:
        """Raises unless a runner could obey it. `has_seed` is for one that is in no store."""
        self.session.check_supported()
        if faults := [*self._lacks(has_seed), *self._mistakes()]:
            raise Failure(
                "bad_job",
                f"the job cannot run: {'; '.join(faults)}",
                hint="see JOBS in 'man git-teleport-hub'",
            )

    def _lacks(self, has_seed: bool) -> Iterator[str]:
        context = self.context
        if not self.session.environment_id:
            yield "it has no 'environment_id'"
        if not (has_seed or context.seed_bundle_file_id or context.sources):
            yield "it has neither 'seed_bundle_file_id' nor 'sources'"
        if not (context.command or self.prompt.strip()):
            yield "it has neither a 'command' nor a 'user' event"
        if context.push_outcome and not (context.sources and context.outcomes):
            yield "'push_outcome' needs 'sources' and 'outcomes'"

    def _mistakes(self) -> Iterator[str]:
        context, source = self.context, self.source
        branches = [name for each in context.outcomes for name in each.git_info.branches]
        if max(len(context.sources), len(context.outcomes), len(branches)) > 1:
            yield "it may have only one source, one outcome and one branch"
        if not all(is_valid_branch(f"refs/heads/{name}") for name in branches):
            yield "its outcome's branch is not a name that git accepts"
        if source and not (source.type == "git_repository" and urls.is_safe(source.url)):
            yield "its source is not a git URL or an absolute path"
        if source and source.revision and not is_valid_branch(f"refs/heads/{source.revision}"):
            yield "its 'revision' is not a branch, a tag, a ref or a commit id"
        if context.command and not context.command[0]:
            yield "its 'command' starts with an empty word"
        if os.path.normpath(context.directory).partition("/")[0] in ("", ".."):
            yield "its 'directory' is outside the checkout"
        if context.timeout is not None and context.timeout <= 0:
            yield "its 'timeout' is not more than zero"
        if context.grace is not None and not 0 <= context.grace < float("inf"):
            yield "its 'grace' is less than zero"
        if context.after and not SESSION_ID.fullmatch(context.after):
            yield "its 'after' is not a job's id"
        if context.starts_on and not is_object_id(context.starts_on):
            yield "its 'starts_on' is not a whole commit id"
        if screen := context.terminal:
            if not all(0 < each <= LARGEST_SCREEN for each in (screen.rows, screen.columns)):
                yield "its 'terminal' has an impossible size"
            if self.is_for_agent or not screen.term.isprintable():
                yield "its 'terminal' needs a 'command', and a plain 'term'"
        if setup := context.setup:
            if not "".join(setup.command[:1]) or "\0" in "".join((*setup.command, *setup.inputs)):
                yield "its 'setup' has no command, or has a NUL"
            if "" in setup.inputs or (setup.timeout is not None and setup.timeout <= 0):
                yield "its 'setup' has an empty input, or a 'timeout' that is not more than zero"
        if context.image is not None and not IMAGE_NAME.fullmatch(context.image):
            yield "its 'image' is not an image's name"
        if context.no_network and not context.image:
            yield "'no_network' needs an 'image'"
        yield from (f"in its 'view', {mistake}" for mistake in context.view.mistakes())
        if not CHECKOUT_KEY.fullmatch(self.checkout_key):
            yield "its 'checkout_key' is not up to 100 letters, digits and '_.-'"
        variables = context.variables | context.matrix
        if not all(re.fullmatch(r"[^=\0]+", name) for name in variables):
            yield "a variable has no name, or '=' in its name"
        words = (*context.command, *context.artifacts, context.directory, *variables.values())
        if any("\0" in word for word in words):
            yield "it has a NUL in its command, a path or a variable"


def check_image_name(image: str) -> None:
    if not IMAGE_NAME.fullmatch(image):
        hint = "give [REGISTRY/]NAME[:TAG], as in docker.io/library/python:3.13"
        raise Failure("bad_image", f"'{image}' does not name an image", hint=hint)


def instructions(prompt: str, permission_mode: str | None) -> tuple[Json, ...]:
    """The first events of an agent's job."""
    mode = [dump_event(PermissionMode(permission_mode))] if permission_mode else []
    return (*mode, dump_event(Message("user", prompt)))


def opening_events(events: Iterable[Json]) -> tuple[Json, ...]:
    """Those that a job was created with. What was said to it while it ran is not among them."""

    def is_opening(event: Json) -> bool:
        return _instructs(event) or isinstance(parse_event(event), PreviewOfWork | Diff)

    return tuple(itertools.takewhile(is_opening, events))


def _instructs(event: Json) -> bool:
    parsed = parse_event(event)
    return parsed.role == "user" if isinstance(parsed, Message) else type(parsed) is PermissionMode
