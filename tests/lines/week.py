"""Three machines with skewed clocks, doing at random what people do, and what must stay true.

Each edit adds a word that is written nowhere else, to a file of that machine's or to its own part
of a common one. No two edits overlap, so every merge must succeed.
"""

import contextlib
import itertools
import os
import random
import re
from datetime import datetime, timedelta
from unittest import mock

from git_teleport import NotFound, Refusal, Teleport
from git_teleport.session import record, retention
from tests.support.repos import Repo, sealed_environment

NAMES, BRANCHES = ("ann", "bob", "cat"), ("red", "blue")
STEPS = {
    "edit": 10, "stage": 2, "commit": 3, "amend": 2, "rebase": 1, "switch": 2,
    "send": 4, "autosave": 4, "resume": 4, "merge": 5, "undo": 1, "gc": 1,
}  # fmt: skip


class Week:
    steps = STEPS

    def __init__(self, seed, origin, folder, store_variables):
        self.chance, self.count, self.log = random.Random(seed), itertools.count(), []
        self.written = {branch: set() for branch in BRANCHES}
        self.upstream = Repo.clone(origin, folder / "upstream")
        self.upstream.write("common", "".join(f"{name}:\n" + "-\n" * 8 for name in NAMES))
        self.upstream.sh("git add common; git commit -qm common; git push -q")
        self.machines, self.skews, self.now = {}, {}, timedelta()
        for name in NAMES:
            repo = self.machines[name] = Repo.clone(origin, folder / name)
            repo.env = (
                sealed_environment(folder / f"{name}-home", os.environ["PATH"]) | store_variables
            )
            repo.git("switch", "-qc", BRANCHES[0])
            self.skews[name] = timedelta(hours=self.chance.uniform(-30, 30))

    def live(self, steps):
        for _ in range(steps):
            self.now += timedelta(minutes=self.chance.uniform(0, 90))
            [step] = self.chance.choices(list(self.steps), self.steps.values())
            self.do(self.chance.choice(NAMES), step)
        self.check_that_all_comes_together()

    def do(self, name, step, *arguments):
        self.log.append(f"{name} {step} on {self.branch(self.machines[name])}")
        offset = self.now + self.skews[name]

        class Skewed(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + offset

        with (
            mock.patch.object(record, "datetime", Skewed),
            mock.patch.object(retention, "datetime", Skewed),
        ):
            try:
                return getattr(self, step)(self.machines[name], name, *arguments)
            except Exception as error:
                error.add_note("\n".join([*self.log, *getattr(error, "details", ())]))
                raise

    def check_that_all_comes_together(self):
        for branch in BRANCHES:
            for name in NAMES * 3:
                self.do(name, "switch", branch)
                while self.do(name, "merge"):
                    pass
                self.do(name, "send")
            for name in NAMES:
                self.do(name, "merge")
            first, *rest = self.machines.values()
            assert self.words(first) >= self.written[branch], "\n".join(self.log)
            assert all(repo.state() == first.state() for repo in rest), "\n".join(self.log)
            assert all(self.api(repo).send().already_sent for repo in rest)

    def edit(self, repo, name):
        self.written[self.branch(repo)].add(word := f"word{next(self.count)}")
        if self.chance.random() < 0.4:
            repo.write("common", repo.read("common").replace(f"{name}:\n", f"{name}:\n{word}\n"))
        else:
            with open(repo.path / f"{name}{self.chance.randrange(3)}", "a") as file:
                file.write(f"{word}\n")

    def stage(self, repo, name):
        repo.git("add", self.chance.choice(["-A", "-u"]))

    def commit(self, repo, name):
        every = ["-a"] * self.chance.randrange(2)
        repo.git("commit", "-q", *every, "-m", f"commit {next(self.count)}", check=False)

    def amend(self, repo, name):
        if repo.git("rev-list", "-1", "HEAD", "--not", "--remotes"):
            repo.git(
                "commit", "-qa", "--amend", "--allow-empty", "-m", f"amended {next(self.count)}"
            )

    def rebase(self, repo, name):
        self.upstream.sh(
            f"echo x >upstream{next(self.count)}; git add -A; git commit -qm up; git push -q"
        )
        repo.sh(
            "git fetch -q; git commit -qam saved || :; git rebase -q origin/main || git rebase --abort"
        )

    def switch(self, repo, name, branch=None):
        if (branch := branch or self.chance.choice(BRANCHES)) == self.branch(repo):
            return
        self.send(repo, name)
        if any(row.branch == branch and row.id for row in self.api(repo).status().lines):
            self.api(repo).resume(branch, merge=True)
        if self.branch(repo) != branch:
            repo.sh("git add -A; git commit -qm saved || :")
            repo.sh(f"git switch -q {branch} || git switch -qc {branch} origin/main")
        self.take_back_parked_edits(repo, name)

    def take_back_parked_edits(self, repo, name):
        """They may be a tip of their own. To edit without them would overlap with them."""
        while self.merge(repo, name):
            pass

    def send(self, repo, name):
        self.api(repo).send()

    def autosave(self, repo, name):
        from git_teleport import caller
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session import watch
        from git_teleport.session.snapshot import CaptureOptions, take_snapshot
        from git_teleport.stores.choose import open_store

        with caller.acting_in(repo.path, repo.env):
            store = open_store(None, (checkout := Checkout.current()).config)
            watch.send_if_changed(take_snapshot(checkout, CaptureOptions(), store), store)
            watch.prune(checkout, store, 1)

    def resume(self, repo, name):
        branch, words, before = self.branch(repo), self.words(repo), repo.state()
        try:
            self.api(repo).resume()
        except (Refusal, NotFound):
            assert repo.state() == before
        if self.branch(repo) != branch:
            self.take_back_parked_edits(repo, name)
        else:
            assert self.words(repo) >= words, "it went backwards"

    def merge(self, repo, name):
        """Whether there was news."""
        words, rows = self.words(repo), self.api(repo).status().lines
        if has_news := any(row.current and row.tips for row in rows):
            self.api(repo).resume(merge=True)
        assert self.words(repo) >= words, "it went backwards"
        return has_news

    def undo(self, repo, name):
        before = repo.state()
        if self.merge(repo, name) and repo.state() != before:
            self.api(repo).undo()
            assert repo.state() == before

    def gc(self, repo, name):
        with contextlib.suppress(NotFound):
            self.api(repo).gc()
        expiring = ("-c", "gc.reflogExpire=now", "-c", "gc.reflogExpireUnreachable=now")
        repo.git(*expiring, "gc", "-q", "--prune=now")  # which spares the stash list

    def api(self, repo):
        return Teleport(repo.path, environ=repo.env)

    def branch(self, repo):
        return (repo.path / ".git/HEAD").read_text().strip().rpartition("/")[2]

    def words(self, repo):
        return {
            word.decode()
            for _, text in repo.files().values()
            for word in re.findall(rb"word\d+", text)
        }
