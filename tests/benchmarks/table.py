"""The table in docs/performance.md: each job beside the other way of doing it.

python -m tests.benchmarks.table MAIN-CLONE [LARGE-CLONE] [--row NAME]... [--rounds 5]
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from git_teleport.units import format_size
from tests.benchmarks.bench import Bench
from tests.benchmarks.generated import SHAPES, Shape, generate
from tests.benchmarks.measure import Case, run_case, shell
from tests.benchmarks.rows import ROWS
from tests.support.repos import sealed_environment

_CLONE = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_COLUMNS = ("Work", "Ours", "Seconds", "The other way", "Seconds", "Times as fast")
_COUNTS = ("CPU seconds", "Connections", "Round trips", "Bytes")


@click.command()
@click.argument("main", type=_CLONE)
@click.argument("large", type=_CLONE, required=False)
@click.option("--row", "chosen", multiple=True, type=click.Choice([row.name for row in ROWS]))
@click.option("--rounds", default=5, type=click.IntRange(1), help="Timed rounds for each row.")
def table(main, large, chosen, rounds):
    """Without LARGE, its row is timed on MAIN."""
    given, path = {"main": main, "large": large or main}, os.environ["PATH"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        os.environ.clear()
        os.environ.update(sealed_environment(folder / "home", path))
        _require_stash_export(folder)
        print(f"{shell('git --version', '.')}, Python {sys.version.split()[0]}, ", end="")
        print(f"{os.cpu_count()} cores; medians of {rounds}, ± half the range; ours / theirs\n")
        _print_line(*_COLUMNS, *_COUNTS)
        print("|---" * len(_COLUMNS + _COUNTS) + "|")

        @functools.cache
        def source(name):
            if name in SHAPES:
                generate(SHAPES[name], folder / name)
            else:  # packed as a user's clone would be
                shell(f'git clone -q --bare --no-local "{given[name]}" {name}', folder)
            return folder / name

        for row in (row for row in ROWS if row.name in chosen or not chosen):
            shape = SHAPES.get(row.repository, Shape(0))
            with (
                tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as place,
                Bench(Path(place), source(row.repository), shape, path) as bench,
            ):
                case = Case(row.title, list(row.ways(bench)))
                _report(case, run_case(case, bench.folder, rounds, links=bench.links))
            os.environ.update(HOME=str(folder / "home"))


def _require_stash_export(folder):
    shell("git init -q empty", folder)
    usage = subprocess.run(["git", "stash", "-h"], cwd=folder / "empty", capture_output=True)
    if b"stash export" not in usage.stdout:
        raise click.ClickException("the other way is 'git stash export', which needs git 2.51")


def _report(case, results):
    (other,) = (result for result in results if not result.way.ours)
    for ours in (result for result in results if result.way.ours):
        times = [(r.way.name, f"{r.seconds:.2f} ± {r.spread / 2:.2f}") for r in (ours, other)]
        counts = (" / ".join(pair) for pair in zip(_counts(ours), _counts(other), strict=True))
        _print_line(case.name, *times[0], *times[1], f"{other.seconds / ours.seconds:.2f}", *counts)


def _counts(result):
    return (
        f"{result.median(lambda sample: sample.cpu_seconds):.2f}",
        f"{result.median(lambda sample: sample.traffic.connections):.0f}",
        f"{result.median(lambda sample: sample.traffic.round_trips):.0f}",
        format_size(int(result.median(lambda sample: sample.traffic.size) or result.size or 0)),
    )


def _print_line(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    table()
