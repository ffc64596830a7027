import click

from git_teleport.cli import job_options, options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render import schedules as render
from git_teleport.cli.render.jobs import print_background
from git_teleport.cli.teleport import run
from git_teleport.jobs.options import UNSCHEDULED, RunOptions

_OWN = (*UNSCHEDULED, "command", "background", "watch", "revision", "branch")
_named = options.combined(
    click.argument("name", metavar="SCHEDULE"), options.store, options.reporting
)


class _Add(run.JobCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Our options may follow NAME, but not the command's first word: those are its own."""
        words = self.make_parser(ctx).parse_args(list(args))[0].get("command")
        at = len(args) - (len(words) if isinstance(words, tuple) else 0)
        name = args.pop(at) if at < len(args) and args[at - 1 : at] != ["--"] else None
        rest = super().parse_args(ctx, args)
        if name is None and not ctx.resilient_parsing:
            raise click.UsageError("name the schedule", ctx)
        ctx.params["name"] = name
        return rest


@click.group("schedule")
def command() -> None:
    """Run jobs at set times, fired by a hub or by this machine's service."""


@command.command("add", cls=_Add, context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="NAME [JOB [ARGUMENT...] | [--] COMMAND...]", nargs=-1)
@click.option("--cron", required=True, metavar="EXPR", help="When, as in '30 2 * * mon-fri'.")
@click.option("--tz", metavar="ZONE", help="The time zone (default: this machine's).")
@click.option("--revision", metavar="BRANCH", help="Run on the remote's branch, as it is then.")
@click.option("--line", metavar="BRANCH", help="Run on the newest work sent on this branch.")
@click.option("--branch", metavar="NAME", help="Land each result on NAME-ID.")
@click.option("--replace", is_flag=True, help="Replace the schedule of this name.")
@job_options.as_run_options
def add(
    name: str,
    cron: str,
    tz: str | None,
    line: str | None,
    replace: bool,
    wanted: RunOptions,
    store_location: str | None,
) -> None:
    """Add a schedule for a command, a named job or an agent's prompt, as 'run' takes them.

    With neither --revision nor --line, it runs on the remote's default branch.
    """
    here = teleport(store_location)
    ui.emit(added := here.add_schedule(name, cron, wanted, tz=tz, line=line, replace=replace))
    ui.receipt("Would add" if wanted.dry_run else "Added", f" the schedule {name}")
    ui.receipt(f"  in {added.environment}, on {render.input_of(added)}")
    ui.receipt(f"  first on {render.next_of(added)} ({added.timezone})")


add.params += (each for each in run.command.params if each.name not in _OWN)


@command.command("list")
@options.store
@options.reporting
def list_schedules(store_location: str | None) -> None:
    """List this machine's schedules and the hub's."""
    ui.emit(found := teleport(store_location).schedules())
    if found:
        render.print_schedules(found)
    elif not ui.output.json:
        ui.status("There are no schedules")


@command.command("show")
@_named
def show(name: str, store_location: str | None) -> None:
    """Describe a schedule, and its last firings."""
    ui.emit(found := teleport(store_location).schedule(name))
    render.print_schedule(found)


@command.command("run")
@_named
def run_now(name: str, store_location: str | None) -> None:
    """Fire a schedule now, in the background."""
    jobs = teleport(store_location).run_schedule(name)
    print_background(jobs, {"schedule": name}, is_matrix=len(jobs) > 1)


@command.command("pause")
@_named
def pause(name: str, store_location: str | None) -> None:
    """Stop a schedule from firing."""
    ui.emit(teleport(store_location).pause_schedule(name))
    ui.receipt(f"Paused the schedule {name}")


@command.command("resume")
@_named
def resume(name: str, store_location: str | None) -> None:
    """Let a schedule fire again, from its next time on."""
    ui.emit(resumed := teleport(store_location).resume_schedule(name))
    ui.receipt(f"The schedule {name} fires next on {render.next_of(resumed)}")


@command.command("remove")
@_named
def remove(name: str, store_location: str | None) -> None:
    """Delete a schedule and its variables. Its jobs stay."""
    teleport(store_location).remove_schedule(name)
    ui.emit({"removed": name})
    ui.receipt(f"Removed the schedule {name}")
