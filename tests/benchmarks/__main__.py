"""Time git-teleport beside the other ways of doing its jobs. See docs/performance.md."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from git_teleport.units import format_size
from tests.benchmarks import cases
from tests.benchmarks.generated import SHAPES, Shape, generate
from tests.benchmarks.measure import run_case, shell
from tests.support.hub import HubProcess
from tests.support.repos import sealed_environment
from tests.support.sshd import running_sshd

CASES = ("hop", "sync", "full", "ladder", "thin", "restore", "run", "ssh", "direct", "start")


@click.command()
@click.argument("repositories", nargs=-1, required=True)
@click.option("--case", "chosen", multiple=True, type=click.Choice(CASES), help="Only these cases.")
@click.option("--runs", default=9, help="Timed rounds for each case.")
@click.option("--budget", default=60, help="Seconds after which a case starts no more rounds.")
@click.option("--far", is_flag=True, help="Put 50 ms and 50 Mbit/s in the way of ssh.")
def main(repositories, chosen, runs, budget, far):
    """REPOSITORIES are paths, or any of: 10k-files 100k-files 1k-changed 10k-changed 1g-file many-packs."""
    sources = [name if name in SHAPES else Path(name).resolve() for name in repositories]
    print(
        f"{shell('git --version', '.')}, Python {sys.version.split()[0]}, {os.cpu_count()} cores\n"
    )
    print("| Repository | Case | Way | Seconds | Range | Times as fast | Bytes | Peak memory |")
    print("|---|---|---|---|---|---|---|---|")
    path = os.environ["PATH"]
    for source in sources:
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
            folder = Path(scratch)
            os.environ.clear()
            os.environ.update(sealed_environment(folder / "home", path))
            shape = SHAPES.get(source, Shape(0))
            if source in SHAPES:
                generate(shape, folder / "generated")
            cases.set_up(
                folder / "generated" if source in SHAPES else source,
                folder,
                shape,
                keep_packs=source in SHAPES,
            )
            wanted = chosen or CASES
            has_ssh = {"ssh", "direct", "sync"} & {*wanted} and all(
                map(shutil.which, ("rsync", "ssh"))
            )
            host = start_host(folder, far, stack) if has_ssh else None
            for name in wanted:
                for case in build(name, shape, folder, host, stack):
                    report(Path(source).name, case, run_case(case, folder, runs, budget))


def start_host(folder, far, stack):
    (folder / "sshd").mkdir()
    server = stack.enter_context(running_sshd(folder / "sshd"))
    os.environ.update(server.environment())
    shell("git config --global teleport.sshPersist 0", folder)  # as the other ways keep none
    if far:
        stack.enter_context(server.far_away())
    return server.host


def start_stores(folder, stack):
    folder.mkdir()
    user = stack.enter_context(HubProcess(folder / "hub")).user()
    shell("git teleport key create --file key", folder)
    os.environ.update(GIT_TELEPORT_TOKEN=user.token, GIT_TELEPORT_KEY_FILE=str(folder / "key"))
    return {"directory": folder / "store", "hub": user.url, "git remote": "remote:origin"}


def build(name, shape, folder, host, stack):
    if name == "sync":
        return cases.syncs(folder, start_stores(folder / "for-sync", stack), host)
    if name == "hop":
        stores = start_stores(folder / "for-hop", stack)
        usage = subprocess.run(["git", "stash", "-h"], cwd=folder / "laptop", capture_output=True)
        return [cases.hops(shape, stores, has_stash_export=b"stash export" in usage.stdout)]
    if name in ("ssh", "direct") and not host:
        return []
    if name == "ssh":
        shell(f"git -C laptop teleport env add --install box {host}", folder)
        return [cases.ssh_job(host)]
    if name == "direct":
        return [cases.direct_hops(host, shape, is_first=is_first) for is_first in (True, False)]
    if name == "ladder" and shape.untracked_size > 100 << 20:
        return []
    plain = {
        "full": cases.full_seed,
        "ladder": cases.ladder,
        "thin": cases.thin_seed,
        "restore": cases.restoring,
        "run": cases.local_job,
        "start": cases.start_up,
    }
    return [plain[name]()]


def report(repository, case, results):
    other = next((result for result in results if not result.way.ours), None)
    for result in results:
        way, seconds, spread, size = result.way, result.seconds, result.spread, result.size
        peak = max(sample.peak_bytes for sample in result.samples)
        ratio = f"{other.seconds / seconds:.2f}" if other and way.ours else ""
        cells = [repository, case.name, way.name, f"{seconds:.3f}", f"{spread:.3f}", ratio]
        cells += ["" if size is None else f"{size:,}", format_size(peak)]
        print(f"| {' | '.join(cells)} |", flush=True)


main()
