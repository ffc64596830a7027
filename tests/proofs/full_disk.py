"""A full disk under a hub, a directory store or a checkout is a clear error, and loses nothing.

It mounts small tmpfs file systems, so it needs root.
"""

import contextlib
import os
import subprocess
from collections import Counter

from git_teleport.units import KIB, MIB
from tests.proofs.hub_outages import LEASE, job_across
from tests.proofs.hub_rig import parse_arguments, sealed_folder
from tests.proofs.trial import Trial, conclude_from
from tests.support.hub import HubProcess
from tests.support.repos import Repo

PAGE = 4 * KIB


@contextlib.contextmanager
def small_disk(path):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", path], check=True)


@contextlib.contextmanager
def filled(disk, but=0):
    room = os.statvfs(disk)
    (disk / "ballast").write_bytes(bytes(max(0, room.f_bavail * room.f_frsize - but)))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


def send_until_it_fits(trial, disk, code):
    """With ever more room, so that the disk fills at each step of a send in turn."""
    earlier, refusals = trial.send(), 0
    for room in (0, PAGE, 2 * PAGE, 16 * KIB, 64 * KIB, 256 * KIB, 512 * KIB, MIB, 4 * MIB):
        with filled(disk, but=room):
            refusals += trial.may_refuse(code, trial.try_send(300 * KIB))
            trial.resume(earlier)
        trial.resume(trial.send())
    trial.expect(refusals, "the disk never filled")
    trial.check_listing()
    print(f"  {refusals} sends refused")


def under_hub(trial, disk):
    hub = HubProcess(disk / "hub", "--lease", LEASE)
    hub.log = trial.folder / "log"
    with hub:
        trial.env |= (user := hub.user()).env
        with job_across(filled(disk), trial, user, 8):
            trial.expect(trial.may_refuse("hub_disk_full", trial.try_send(MIB)), "it had room")
        send_until_it_fits(trial, disk, "hub_disk_full")
        earlier = trial.send()
        hub.kill()
        with filled(disk):
            hub.start()
            trial.resume(earlier)
        trial.resume(trial.send())


def under_directory(trial, disk):
    trial.env["GIT_TELEPORT_STORE"] = str(disk / "store")
    send_until_it_fits(trial, disk, "disk_full")
    large = trial.send(MIB)
    with filled(disk):  # deleting is how users make room
        trial.laptop.teleport("rm", large)
        del trial.sent[large]
        trial.resume(trial.send())
    trial.check_listing()


def under_checkout(trial, disk):
    """The checkout has work of its own, which --stash sets aside."""
    trial.env["GIT_TELEPORT_STORE"] = str(trial.folder / "store")
    trial.laptop.sh("git checkout -qb topic; git rm -qr d; echo file >d; git commit -qm three")
    for number in range(8):  # which take far more room in a work tree than in a pack
        trial.laptop.write(f"e/{number}", f"line of {number}\n" * 3000)
    session, outcomes = trial.send(20 * KIB), Counter()
    for room in range(0, 4 * MIB, 3 * PAGE):
        desktop = Repo(Repo.clone(trial.origin, disk / f"desktop-{room}").path, trial.env)
        desktop.make_wip()
        before = desktop.state()
        with filled(disk, but=room):
            said = desktop.json("teleport", "resume", "--stash", session, check=False)
        if not trial.may_refuse("disk_full", said):
            trial.expect(desktop.state() == trial.sent[session], f"{room}: it arrived altered")
            break
        if is_half_done := desktop.state() != before:
            trial.expect("undo" in said["error"]["hint"], f"{room}: undo is not offered: {said}")
            undone = desktop.teleport("undo", check=False)
            trial.expect(desktop.state() == before, f"{room}: not put back: {undone.stderr}")
        outcomes["put back by undo" if is_half_done else "left untouched"] += 1
        again = desktop.teleport("resume", "--stash", session, check=False)
        trial.expect(desktop.state() == trial.sent[session], f"{room}: then {again.stderr}")
    trial.expect(outcomes, "the disk never filled")
    print(f"  {outcomes.total()} resumes refused: {dict(outcomes)}")


def main():
    parse_arguments(__doc__, has_hub=False)
    with sealed_folder() as folder:
        trials = []
        for case in (under_hub, under_directory, under_checkout):
            print(case.__name__.replace("_", " a "))
            trials.append(trial := Trial(folder / case.__name__))
            with small_disk(trial.folder / "disk") as disk:
                case(trial, disk)
    conclude_from(trials)


if __name__ == "__main__":
    main()
