"""Names that differ only in case or Unicode form, on a disk that cannot tell them apart."""

import shutil
import subprocess

import pytest

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import Change, PendingStatus
from git_teleport.seed.stand_ins import seen_through
from tests.support.programs import system_lacks
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


@pytest.fixture
def blind_disk(tmp_path):
    """An exFAT image, which ignores case and has neither executable bits nor symlinks."""
    here = Repo(tmp_path, {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    script = (
        "truncate -s 32M image; mkfs.exfat image >&2; mkdir disk; loop=$(losetup -f --show image);"
        "trap 'losetup -d $loop' EXIT; mount.exfat-fuse $loop disk >&2"
    )
    if here.run("bash", "-ec", script, check=False).returncode:
        system_lacks("a way to mount a disk that ignores case")
    yield tmp_path / "disk"
    subprocess.run([shutil.which("umount"), "-l", tmp_path / "disk"], check=True)


@pytest.mark.parametrize(
    ("setting", "script"),
    [
        ("ignoreCase", "echo 1 >Notes; echo 2 >notes"),
        ("ignoreCase", "echo 1 >A; git add A; git commit -qm twin"),
        ("ignoreCase", "echo 1 >Été; echo 2 >été"),
        ("ignoreCase", "mkdir D; echo 1 >D/new"),
        ("ignoreCase", "echo 1 >D"),
        ("precomposeUnicode", r"echo 1 >$'\xc3\xa9'; echo 2 >$'e\xcc\x81'"),
    ],
)
def test_arriving_twins_are_refused(laptop, desktop, setting, script):
    laptop.sh(f"{script}; git teleport send")
    desktop.git("config", f"core.{setting}", "true")
    before = desktop.state()
    error = desktop.error("teleport", "resume", "--stash")
    assert (error["code"], len(error["details"]), desktop.state()) == ("name_clash", 1, before)


def test_a_disk_that_tells_twins_apart_takes_them(laptop, desktop):
    laptop.sh(r"echo 1 >A; echo 2 >$'\xc3\xa9'; echo 3 >$'e\xcc\x81'; git teleport send")
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()


@pytest.mark.parametrize("script", [":", "git add -A; git commit -qm decomposed"])
def test_a_name_keeps_its_form_where_git_would_compose_it(laptop, desktop, script):
    composed, decomposed = b"\xc3\xa9", b"e\xcc\x81"
    laptop.write(decomposed.decode(), "")
    laptop.sh(f"{script}; git teleport send")
    desktop.sh("git config core.precomposeUnicode true; git teleport resume")
    checkout = Checkout.at(desktop.path)
    status = PendingStatus(checkout).result()
    on_macos = status._replace(changes={composed: Change(untracked=True)})
    assert seen_through(checkout, on_macos) == status


def test_a_new_checkout_and_a_job_refuse_new_twins(laptop, blind_disk):
    laptop.sh("echo 1 >Notes; echo 2 >notes; git teleport send")
    assert laptop.error("teleport", "resume", "--into", blind_disk / "new")["code"] == "name_clash"
    assert list(blind_disk.iterdir()) == []
    there = {"GIT_TELEPORT_CHECKOUTS": str(blind_disk)}
    job = laptop.teleport("run", "--", "true", env=there, check=False)
    assert job.returncode
    assert "cannot tell these names apart" in job.stdout + job.stderr


@pytest.mark.parametrize("clone", [True, False])
def test_committed_twins_pass_through_unchanged(laptop, origin, blind_disk, clone):
    laptop.sh("echo upper >A; mkdir D; echo z >D/z; git add -A; git commit -qm twins; git push -q")
    laptop.sh("echo 1 >b; git teleport send")
    if clone:
        Repo.clone(origin, blind_disk / "mac")
    laptop.teleport("resume", "--into", blind_disk / "mac")
    expected = laptop.files() | {"b": (False, b"2\n")}
    mac = Repo(blind_disk / "mac")
    mac.sh("echo 2 >b; git teleport send")
    laptop.teleport("resume")
    assert laptop.files() == expected
    laptop.sh("git rm -q A; git teleport send")
    assert mac.error("teleport", "resume")["code"] == "name_clash"


@pytest.mark.parametrize("move", ["git mv", "mv"])
@pytest.mark.parametrize("names", ["a A", "Été été", "Île île", "d D"])
def test_a_rename_of_case_alone_goes_there_and_back(laptop, origin, blind_disk, move, names):
    laptop.sh("mkdir Île; echo 1 >Île/f; echo 2 >Été; git add -A; git commit -qm accents")
    laptop.git("push", "-q")
    mac = Repo.clone(origin, blind_disk / "mac")
    before = mac.state()
    laptop.sh(f"{move} {names}; git teleport send")
    mac.teleport("resume")
    assert mac.files().keys() == laptop.files().keys()
    mac.teleport("undo")
    assert mac.state() == before
    mac.sh("git teleport undo; echo more >b; git teleport send")
    laptop.write("b", "more\n")
    expected = laptop.state()
    laptop.sh("git checkout b; git teleport resume")
    assert laptop.state() == expected
