"""The rows of the table. Each is given a `Bench`, and returns our ways and the other one."""

from collections.abc import Callable
from typing import NamedTuple

from tests.benchmarks import cases
from tests.benchmarks.measure import Way
from tests.support.repos import Repo
from tests.support.service import service_process


class Row(NamedTuple):
    name: str
    title: str
    repository: str  # "main" or "large", as given on the command line, or a generated one
    ways: Callable


ROWS = []


def row(name, title, repository="main"):
    def register(ways):
        ROWS.append(Row(name, title, repository, ways))
        return ways

    return register


@row("far-remote", "Far hop, no connection kept")
def far_hop_through_a_remote(bench):
    bench.move_origin_away()
    bench.keep_no_connection()
    ours = cases.our_hop(bench.shape, "git remote over ssh", "remote:origin")
    return [ours, cases.exported_stash(bench.shape)]


@row("far-hub", "Far hop")
def far_hop_through_a_hub(bench):
    bench.move_origin_away()
    return [
        cases.our_hop(bench.shape, "hub over TLS", bench.hub),
        cases.exported_stash(bench.shape),
    ]


@row("far-fetched", "Far `resume` after the service has fetched")
def far_resume_after_the_service(bench):
    """The service runs throughout, in a third clone, so that the other way does not disturb it."""
    bench.move_origin_away()
    bench.sh(f"""
git config --global teleport.store {bench.hub}
git clone -q origin.git watched; git -C watched remote set-url origin $(git -C laptop remote get-url origin)""")
    watch = ("git", "-C", bench.folder / "watched", "teleport", "watch", "--settle=1h")
    bench.enter_context(service_process(Repo(bench.folder), command=watch))
    before = f"""{cases.fresh_work(bench.shape)}
id=$(git -C laptop teleport send --json | sed -n 's/^  "id": "\\(.*\\)",*$/\\1/p')
timeout 120 sh -c "until test -e watched/.git/seed/ahead/$id.session; do sleep 0.05; done"; sleep 0.3"""
    resume = "git -C watched teleport resume -q"
    ours = Way("resume, hub over TLS", resume, before, cases.same_state("watched"), ours=True)
    return [ours, cases.exported_stash(bench.shape)]


EDIT = "date +%N >>laptop/$(head -1 edited)"
READ_EDIT = "cksum $(head -1 edited)"
# It follows a first job, and is not to be in the next timing's way.
AWAIT_HISTORY = """cd sshd/home/.cache/git-teleport/checkouts/*/
timeout 600 sh -c 'until test -d mirror/.git/tips; do sleep 0.2; done'
test ! -d unfinished || flock unfinished/lock true"""


def _jobs(bench, ssh="ssh"):
    """Both print the checksum of the file that has just been edited."""
    host = bench.sshd.host
    bench.sh(f"git -C laptop teleport env add --install box {host}")
    check = f'test "$(cat said)" = "$(edit="{READ_EDIT}"; cd laptop; $edit)"'
    ours = f"git -C laptop teleport run -q --env box -- {READ_EDIT} >said"
    other = f"""
rsync -az -e "{ssh}" --exclude=/.git laptop/ {host}:$PWD/synced
{ssh} {host} "cd $PWD/synced; {READ_EDIT}" >said"""
    return (
        Way("run --env", ours, EDIT, f"{check}; {AWAIT_HISTORY}", ours=True),
        Way("rsync -az, ssh", other, EDIT, check),
    )


@row("far-job", "Far job, edit and run again")
def far_job(bench):
    return _jobs(bench)


@row("far-job-kept", "The same, when both reuse a connection")
def far_job_on_kept_connections(bench):
    return _jobs(bench, "ssh -oControlMaster=auto -oControlPath=kept -oControlPersist=3m")


@row("far-job-first", "Far job, first on that host")
def first_far_job(bench):
    bench.keep_no_connection()
    ours, other = _jobs(bench)
    forget = "until rm -rf sshd/home/.cache; do sleep 0.2; done"
    return [
        ours._replace(before=f"{EDIT}; {forget}"),
        other._replace(before=f"{EDIT}; rm -rf synced"),
    ]


@row("hop", "Hop through a local directory")
def local_hop(bench):
    ours = cases.our_hop(bench.shape, "directory", bench.folder / "store")
    return [ours, cases.exported_stash(bench.shape)]


@row("full", "Full seed")
def full_seed(bench):
    return cases.full_seed().ways


@row("full-bitmaps", "Full seed of the large repository, when it has bitmaps", "large")
def full_seed_with_bitmaps(bench):
    bench.sh("git -C laptop repack -qadb")
    first, _, other = cases.full_seed().ways
    return [first, other]


@row("thin", "Thin seed of 100,000 files", "100k-files")
def thin_seed(bench):
    return cases.thin_seed().ways


@row("restore", "Restore into a new directory")
def restore(bench):
    ours, _, other = cases.restoring().ways
    return [ours, other]


@row("far-sync", "Far `sync` of 20 changed branches, no connection kept")
def far_sync(bench):
    bench.keep_no_connection()
    stores = {"git remote over ssh": "remote:origin", "hub over TLS": bench.hub}
    changed, _ = cases.syncs(bench.folder, stores, bench.sshd.host)
    return changed.ways
