"""kill -9 of hubs, workers and clients under load loses nothing and doubles nothing."""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from git_teleport.model.status import UNFINISHED
from tests.jobs.contract import is_alive
from tests.proofs.hub_rig import conclude, logged_errors, parse_arguments, rig
from tests.support.hub import eventually
from tests.support.repos import Repo, sealed_environment

LEASE = 3


class Machine:
    """Runs one command at a time, which `kill` ends together with the gits under it."""

    def __init__(self, folder, user, retries=9):
        self.folder, self.process = folder, None
        self.env = sealed_environment(folder / "home", os.environ["PATH"]) | user.env
        with open(folder / "home" / ".gitconfig", "a") as config:
            config.write(f"[teleport]\nretries = {retries}\nretryDelay = 0.1\n")

    def spawn(self, *arguments, **options):
        command = ["git", "teleport", *arguments]
        self.process = subprocess.Popen(command, env=self.env, process_group=0, **options)
        return self.process

    def kill(self):
        if (process := self.process) and process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return process.wait() == -signal.SIGKILL
        return False


class Worker(Machine):
    def __init__(self, folder, user, *options, **settings):
        super().__init__(folder, user, **settings)
        self._options = options

    def start(self):
        self.spawn("worker", "-q", "--env", "pool", "-j", "3", *self._options, cwd=self.folder)


class Ledger:
    """What clients tried and were told, and what jobs did, by each one's unique title."""

    def __init__(self, folder):
        self.origin = folder / "origin"
        self.starts = folder / "starts"  # each job adds its title and its process id
        self.starts.touch()
        self.states, self.acknowledged, self.faults = {}, {}, []
        self.broken_resumes = self.undone = 0
        self.answered = threading.Event()  # a command has succeeded

    def started(self):
        return [line.split() for line in self.starts.read_text().splitlines()]


class Client(Machine):
    def work(self, ledger, chance, stop):
        laptop = self.clone(ledger, "laptop")
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            title = f"{self.folder.name}-{number}"
            laptop.write("data", chance.randbytes(chance.choice([100, 100, 100, 1_000_000])))
            laptop.sh(f"echo {title} >a; git add a; echo unstaged >>a; echo {title} >title")
            ledger.states[title] = laptop.state()
            if is_job := chance.random() < 0.5:
                # An endless job stops only if its worker's death, or a cancel, stops it.
                seconds = chance.choice([0, 0, 0, 0.5, 600])
                script = f"echo {title} $$ >>{ledger.starts}; sleep {seconds}; cat title | tee out"
                verb = ["run", "-b", "--env", "pool", "-m", title, "--", "sh", "-c", script]
            else:
                verb = ["send", "-m", title]
            if said := self.attempt(ledger, laptop, *verb):
                ledger.acknowledged[title] = said["id"]
                if not is_job:
                    self.resume(ledger, title)

    def resume(self, ledger, title):
        """One that is killed is given again, after `undo` if it had begun to write."""
        desktop = self.clone(ledger, title)
        before = desktop.state()
        if not self.attempt(ledger, desktop, "resume", ledger.acknowledged[title]):
            ledger.broken_resumes += 1
            if desktop.state() != before:
                ledger.undone += 1
                said = desktop.teleport("undo", check=False).stderr
                if desktop.state() != before:
                    ledger.faults.append(f"{title} was not undone after a kill: {said}")
            again = desktop.teleport("resume", ledger.acknowledged[title], check=False)
            if again.returncode:
                ledger.faults.append(f"{title} cannot be resumed after a kill: {again.stderr}")
                return
        if desktop.state() != ledger.states[title]:
            ledger.faults.append(f"{title} arrived altered")

    def attempt(self, ledger, repo, verb, *arguments):
        """Its answer, or None if it was killed. Clients outlast a hub's restart."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = self.spawn(verb, "--json", "-q", *arguments, cwd=repo.path, **pipes)
        said = process.communicate(timeout=120)[0]
        if process.returncode not in (0, -signal.SIGKILL):
            ledger.faults.append(f"{verb} failed: {said}")
        if process.returncode:
            return None
        ledger.answered.set()
        return json.loads(said)

    def clone(self, ledger, name):
        return Repo(Repo.clone(ledger.origin, self.folder / name).path, self.env)


def kill_at_random(times, chance, ledger, victims):
    kinds = chance.choices(list(victims), weights=(1, 1, 2), k=times)
    for kind in kinds:
        ledger.answered.clear()  # an idle hub, or one that is always down, would prove nothing
        assert ledger.answered.wait(120), ledger.faults
        time.sleep(chance.uniform(0, 0.3))
        victim = chance.choice(victims[kind])
        if kind == "client":
            eventually(victim.kill, 120)  # it may be between commands
        else:
            victim.kill()
            victim.start()
    return Counter(kinds)


def settle(user):
    """Cancel the endless jobs, and see that every job then ends."""

    def have_all_ended():
        unfinished = [each for each in user.store().sessions() if each.status in UNFINISHED]
        for job in unfinished:
            if "sleep 600" in str(job.session_context.command):
                user.queue().cancel(job.id)
        time.sleep(0.5)
        return not unfinished

    eventually(have_all_ended, 120)


def audit(ledger, sessions, auditor):
    """Also of sessions whose sender never heard: what is listed must be whole."""

    def check(session):
        title, desktop = session.title, auditor.clone(ledger, session.id)
        if session.kind == "send":
            desktop.teleport("resume", session.id)
            return desktop.state() == ledger.states[title] or f"{title} arrived altered"
        if session.status == "completed":
            ended = desktop.json("teleport", "wait", session.id)
            with open(ended["output_file"]) as output:
                got = desktop.git("show", f"{ended['branch']}:out"), output.read()
            return got == (title, f"{title}\n") or f"{title} brought back {got}"
        reason = session.metadata["result"].get("reason")
        is_explained = session.status == "cancelled" or reason in ("lease_expired", "runner_lost")
        return is_explained or f"{title} {session.status}: {session.metadata['result']}"

    with ThreadPoolExecutor(2) as pool:
        yield from (verdict for verdict in pool.map(check, sessions) if verdict is not True)
    ids = {session.title: session.id for session in sessions}
    yield from (f"{t} is lost" for t, told in ledger.acknowledged.items() if ids.get(t) != told)
    yield from (f"{t} is doubled" for t, n in Counter(s.title for s in sessions).items() if n > 1)
    yield from (
        f"{t} ran twice" for t, n in Counter(t for t, _ in ledger.started()).items() if n > 1
    )
    for title, pid in ledger.started():
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline") as command:
            if title in command.read() and is_alive(pid):  # and not a later owner of that id
                os.killpg(os.getpgid(int(pid)), signal.SIGKILL)
                yield f"{title} was left running"


def main():
    given = parse_arguments(__doc__, kills=200, clients=3, seed=1)
    with rig(given.cluster, "--lease", LEASE) as (folder, hubs), contextlib.ExitStack() as stack:
        user, ledger, stop = hubs[0].user(), Ledger(folder), threading.Event()
        Repo.init(ledger.origin).with_history()
        workers = [
            Worker(folder / "plain", user),
            Worker(folder / "wrapped", user.at(hubs[-1]), "--wrapper", "nice"),
        ]
        for worker in workers:
            worker.start()
            stack.callback(worker.kill)
        eventually(user.queue().environments)
        clients = [
            Client(folder / f"client{number}", user.at(hubs[number % len(hubs)]))
            for number in range(given.clients)
        ]
        with ThreadPoolExecutor(given.clients) as pool:
            loads = [
                pool.submit(client.work, ledger, random.Random(f"{given.seed}/{number}"), stop)
                for number, client in enumerate(clients)
            ]
            try:
                victims = {"hub": hubs, "worker": workers, "client": clients}
                kills = kill_at_random(given.kills, random.Random(given.seed), ledger, victims)
            finally:
                stop.set()
        ledger.faults += [repr(load.exception()) for load in loads if load.exception()]
        settle(user)
        sessions = list(user.store().sessions())
        faults = [*ledger.faults, *audit(ledger, sessions, Client(folder / "auditor", user))]
        faults += logged_errors(hubs)
        starts = len(ledger.started())
    print(f"Killed: {dict(kills)}")
    print(f"{ledger.broken_resumes} clients were resuming, and {ledger.undone} had begun to write")
    print(f"{len(ledger.states)} tried, {len(ledger.acknowledged)} acknowledged")
    print(f"{len(sessions)} stored: {dict(Counter(session.status for session in sessions))}")
    print(f"{starts} jobs started; {len(faults)} faults", *faults, sep="\n")
    conclude(not faults)


if __name__ == "__main__":
    main()
