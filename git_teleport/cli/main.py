"""The two programs: finding a verb, and turning failures into git's messages and exit codes."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
import threading
from typing import Any, NoReturn

import click

from git_teleport import __version__, notices
from git_teleport.cli import ui
from git_teleport.cli.verbs import SEED_VERBS, TELEPORT_VERBS
from git_teleport.errors import Failure, Refusal

REFUSED, FATAL, MISUSE, INTERRUPTED, PIPE_CLOSED = 1, 128, 129, 130, 141
_UNHELD_LOCK = ("release unlocked lock", "cannot release un-acquired lock")


class Verbs(click.Group):
    """Imports a verb's module only to run it, since start-up is most of an everyday command."""

    def __init__(self, *args: Any, verbs: dict[str, dict[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.verbs = verbs

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb for section in self.verbs.values() for verb in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"git_teleport.cli.{self.name}.{cmd_name}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        inner = command.commands if isinstance(command, click.Group) else {}
        ui.output.command = inner.get(rest[0], command) if rest else command
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in self.verbs.items():
            with formatter.section(title):
                formatter.write_dl([(verb.ljust(8), text) for verb, text in section.items()])


@click.group("teleport", cls=Verbs, verbs=TELEPORT_VERBS, invoke_without_command=True)
@click.version_option(__version__, message="git-teleport version %(version)s")
@click.pass_context
def teleport(context: click.Context) -> None:
    """Move unfinished work to another machine, or run a job on it there.

    With no command, show the status.
    """
    if context.invoked_subcommand is None:
        from git_teleport.cli.overview import show_status

        show_status()


@click.group("seed", cls=Verbs, verbs=SEED_VERBS)
@click.version_option(__version__, message="git-seed version %(version)s")
def seed() -> None:
    """Write the whole state of a checkout to a git bundle, and recreate it from one."""


def git_teleport() -> NoReturn:
    _run(teleport)


def git_seed() -> NoReturn:
    _run(seed)


def _run(program: click.Group) -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # unwind, so that nothing is left behind
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    _return_to_callers_directory()
    try:
        with notices.listening(ui.notice):
            status = _invoke(program)
        sys.stdout.flush()
    except BrokenPipeError:
        ui.abandon_stdout()
        status = PIPE_CLOSED
    _leave(status)


def _leave(status: int) -> NoReturn:
    """Without taking the interpreter apart, unless it has a thread to wait for."""
    if sum(not thread.daemon for thread in threading.enumerate()) == 1:
        atexit._run_exitfuncs()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(status)
    gc.freeze()  # spares the collections at exit
    sys.exit(status)


def _invoke(program: click.Group) -> int:
    name, arguments = f"git {program.name}", sys.argv[1:]
    ui.output.command = program
    try:
        with program.make_context(name, arguments, help_option_names=["-h", "--help"]) as context:
            program.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.UsageError as error:
        if isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.show()
        else:
            ui.output.json = ui.output.json or "--json" in sys.argv
            command = error.ctx.command_path if error.ctx else name
            ui.report(Failure("usage", error.format_message(), hint=f"see '{command} -h'"), "error")
        return MISUSE
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        raise
    except Exception as error:
        # Within one of threading's waits, Ctrl-C makes it release a lock that it does not hold.
        if isinstance(error.__context__, KeyboardInterrupt) and str(error) in _UNHELD_LOCK:
            return INTERRUPTED
        if isinstance(error, Failure) and error.code == "usage":
            error.hint = error.hint or f"see '{name} {context.invoked_subcommand} -h'"
            ui.report(error, "error")
            return MISUSE
        refused = isinstance(error, Refusal)
        ui.report(_as_failure(error), "error" if refused else "fatal")
        return REFUSED if refused else FATAL
    return 0


def _as_failure(error: Exception) -> Failure:
    if ui.output.verbose:
        import traceback

        traceback.print_exception(error)
    return Failure.of(error)


def _return_to_callers_directory() -> None:
    """A shell alias runs at the top of the work tree, but its arguments are the caller's."""
    prefix = os.environ.pop("GIT_PREFIX", "")
    if prefix and os.path.exists(".git") and os.path.isdir(prefix):
        if "GIT_DIR" in os.environ:
            os.environ["GIT_DIR"] = os.path.abspath(os.environ["GIT_DIR"])
            os.environ["GIT_WORK_TREE"] = os.getcwd()
        os.chdir(prefix)
