"""What may come next on a command line. Click knows the options; we add sessions and the like."""

import contextlib
import functools
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterator

import click
from click.shell_completion import CompletionItem, ShellComplete, split_arg_string

from git_teleport.cli import main
from git_teleport.errors import Failure
from git_teleport.model.status import Status
from git_teleport.repo.config import Config

Choices = Iterator[tuple[str, str]]  # a word, and what it means
_PROGRAMS = {"teleport": main.teleport, "seed": main.seed}
_NAMING_ENVIRONMENTS = (["env", "check"], ["env", "remove"])
_MOST_SESSIONS = 30
_DEADLINE = 5


def completions(line: str) -> Choices:
    """`line` ends at the cursor. With no choices, the shell offers files."""
    *words, last = split_arg_string(f"{line}\0")  # the NUL keeps an empty last word
    last = last.removesuffix("\0")
    words = _from_program(words)
    if not words or "--" in words:
        return
    program, arguments = _PROGRAMS[words[0]], words[1:]
    assert isinstance(program, main.Verbs)
    if not arguments and not last.startswith("-"):  # without importing every verb
        verbs = (verb for section in program.verbs.values() for verb in section.items())
        yield from (verb for verb in verbs if verb[0].startswith(last))
        return
    _teach(program, arguments)
    for item in ShellComplete(program, {}, words[0], "").get_completions(arguments, last):
        if item.type == "plain":
            yield item.value, item.help or ""


def _from_program(words: list[str]) -> list[str]:
    """From "teleport" or "seed" on, whatever alias or options of git's came first."""
    for at, word in enumerate(words):
        if at and words[at - 1] == "-C":
            with contextlib.suppress(OSError):
                os.chdir(os.path.expanduser(word))
        elif word != "git" and not word.startswith("-"):
            name = os.path.basename(word).removeprefix("git-")
            meaning = name if name in _PROGRAMS else Config.read().get(f"alias.{word}") or ""
            if (expanded := meaning.split()) and expanded[0] in _PROGRAMS:
                return expanded + words[at + 1 :]
    return []


def _teach(command: click.Command, arguments: list[str]) -> None:
    path = []
    for word in arguments:
        if isinstance(command, click.Group) and (
            inner := command.get_command(click.Context(command), word)
        ):
            command = inner
            path.append(word)
    for parameter in command.params:
        is_argument = isinstance(parameter, click.Argument)
        if is_argument and path == ["download"]:
            continue  # its ID is a file's
        taken = (parameter.metavar or "").strip("[.]") if is_argument else ""
        if taken in ("ID", "BRANCH|ID"):
            parameter.type = _Offered(functools.partial(_sessions, has_branches=taken != "ID"))
        elif is_argument and path in (["run"], ["schedule", "add"]):
            parameter.type = _Offered(_named_jobs)
        elif taken == "SCHEDULE":
            parameter.type = _Offered(_schedules)
        elif "--tz" in parameter.opts:
            parameter.type = _Offered(_zones)
        elif "--line" in parameter.opts:
            parameter.type = _Offered(_branches)
        elif "--after" in parameter.opts:
            parameter.type = _Offered(functools.partial(_sessions, has_branches=False))
        elif parameter.metavar == "[ID]:PATH":
            parameter.type = _Offered(_sources)
        elif "--env" in parameter.opts or (is_argument and path in _NAMING_ENVIRONMENTS):
            parameter.type = _Offered(_environments)
        elif parameter.metavar == "HOST[:DIR]":
            parameter.type = _Offered(_hosts)


class _Offered(click.types.StringParamType):
    def __init__(self, choices: Callable[[click.Context], Choices]) -> None:
        self._choices = choices

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:  # type: ignore[type-arg,unused-ignore]  # generic in newer clicks
        try:
            choices = list(self._choices(ctx))
        except Failure:
            return []
        return [
            CompletionItem(word, help=text) for word, text in choices if word.startswith(incomplete)
        ]


def _sessions(context: click.Context, *, has_branches: bool) -> Choices:
    from git_teleport.session.find import sessions_of
    from git_teleport.session.surroundings import surroundings

    _never_wait()
    checkout, _, store = surroundings(context.params.get("store_location"))
    found = sessions_of(store, checkout) if checkout else store.sessions()
    recent = [s for s in itertools.islice(found, _MOST_SESSIONS) if s.status != Status.CLOSED]
    yield from ((session.id, session.title) for session in recent)
    if has_branches and checkout:
        sent = (session for session in reversed(recent) if session.kind == "send")
        yield from {s.work.branch: s.title for s in sent if s.work.branch}.items()


def _named_jobs(context: click.Context) -> Choices:
    from git_teleport.api import Teleport

    is_elsewhere = context.params.get("command") or context.params.get("name", "") is None
    jobs = [] if is_elsewhere else Teleport().named_jobs()
    return ((job.name, " ".join(job.description.split())) for job in jobs)


def _schedules(context: click.Context) -> Choices:
    from git_teleport.api import Teleport

    _never_wait()
    found = Teleport(store=context.params.get("store_location")).schedules()
    return ((each.name, f"{each.cron} in {each.environment}") for each in found)


def _zones(_: click.Context) -> Choices:
    from zoneinfo import available_timezones

    return ((name, "") for name in sorted(available_timezones()))


def _branches(_: click.Context) -> Choices:
    from git_teleport.repo.checkout import Checkout

    return ((ref.removeprefix("refs/heads/"), "") for ref in Checkout.current().refs("refs/heads/"))


def _sources(context: click.Context) -> Choices:
    return ((f"{name}:", title) for name, title in _sessions(context, has_branches=False))


def _environments(context: click.Context) -> Choices:
    from git_teleport.environments.choose import listed
    from git_teleport.progress import unheard
    from git_teleport.stores.choose import chosen_location

    _never_wait()
    config = Config.read()
    location = chosen_location(context.params.get("store_location"), config)
    return ((each.name, each.detail or each.type) for each in listed(config, location, unheard))


def _hosts(_: click.Context) -> Choices:
    from git_teleport.direct.peer import last_used
    from git_teleport.environments.definition import SECTION
    from git_teleport.session.surroundings import checkout_if_any

    config, checkout = Config.read(), checkout_if_any()
    named = {name: config.get(f"{SECTION}.{name}.host") for name in config.subsections(SECTION)}
    hosts = {name: host for name, host in named.items() if host}
    yield from (hosts | (last_used(checkout) if checkout else {})).items()


def _never_wait() -> None:
    """A shell is frozen while it completes, so no password is asked for and nothing may hang."""
    os.environ["GIT_TERMINAL_PROMPT"] = "0"
    with contextlib.suppress(OSError):
        os.setsid()  # ssh would ask on the terminal
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(1))
    signal.alarm(_DEADLINE)
