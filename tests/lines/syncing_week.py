"""The week of people who use `sync`, and also have stashes and branches that they are not on."""

import re
from typing import ClassVar

from tests.lines.week import BRANCHES, NAMES, Week

SIDES = ("side1", "side2")


class SyncingWeek(Week):
    steps: ClassVar = {
        "edit": 9, "stage": 1, "commit": 3, "amend": 2, "rebase": 1, "hop": 3, "sync": 11,
        "stash": 2, "pop": 1, "drop": 1, "extend": 4, "delete": 1, "undo_sync": 1,
        "send": 1, "autosave": 1, "merge": 1, "gc": 1,
    }  # fmt: skip

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.stashed, self.unstashed = set(), set()
        self.written |= {branch: set() for branch in SIDES}

    def check_that_all_comes_together(self):
        log, (first, *rest) = self.log, self.machines.values()
        for branch in BRANCHES:  # a branch with no work on it is rightly left alone
            for step, *arguments in (("hop", branch), ("edit",), ("save",), ("sync",)):
                self.do(NAMES[0], step, *arguments)
        for branch in BRANCHES:
            for name in NAMES:
                self.do(name, "hop", branch)
            for name in NAMES * 2:
                self.do(name, "sync")
            assert self.words(first) >= self.written[branch], "\n".join(log)
            assert all(self.everything(r) == self.everything(first) for r in rest), "\n".join(log)
            stored = self.api(first).sessions()
            assert not any(self.do(name, "sync").lines for name in NAMES), "\n".join(log)
            assert self.api(first).sessions() == stored
        assert self.stashes(first) == self.stashed - self.unstashed, "\n".join(log)
        for branch in SIDES:
            assert self.words_on(first, branch) >= self.written[branch], "\n".join(log)

    def sync(self, repo, name):
        branch, words = self.branch(repo), self.words(repo)
        receipt = self.api(repo).sync()
        self.log += (f"  {each.branch or each.title}: {each.done}" for each in receipt.lines)
        assert not receipt.needs_a_person, [each for each in receipt.lines if each.error]
        assert self.branch(repo) == branch
        assert self.words(repo) >= words, f"it lost {words - self.words(repo)}"
        return receipt

    def undo_sync(self, repo, name):
        before = self.everything(repo)
        if self.sync(repo, name).undoable:
            self.api(repo).undo()
            assert self.everything(repo) == before
            self.api(repo).undo()  # or what it brought back would be sent again

    def hop(self, repo, name, branch=None):
        """With git alone, or by a resume. The sync brings any edits that are parked there."""
        if (branch := branch or self.chance.choice(BRANCHES)) == self.branch(repo):
            return
        if self.chance.random() < 0.5:
            self.save(repo, name)
            repo.sh(f"git switch -q {branch} || git switch -qc {branch} origin/main")
        else:
            self.switch(repo, name, branch)
        self.sync(repo, name)

    def save(self, repo, name):
        repo.sh("git add -A; git commit -qm saved || :")

    def stash(self, repo, name):
        self.stashed.add(word := f"word{(number := next(self.count))}")
        repo.write(word, f"{word}\n")
        date = {"GIT_COMMITTER_DATE": f"@{1_700_000_000 + number} +0000"}
        repo.git("stash", "push", "-qu", "-m", word, "--", word, env=date)

    def pop(self, repo, name):
        """Only the file that it was made for, since it has the whole index too."""
        if word := self.drop(repo, name):
            self.written[self.branch(repo)].add(word)
            repo.write(word, f"{word}\n")

    def drop(self, repo, name):
        if not (listed := repo.git("stash", "list").splitlines()):
            return None
        number = self.chance.randrange(len(listed))
        repo.git("stash", "drop", "-q", f"stash@{{{number}}}")
        self.unstashed.add(word := listed[number].split()[-1])
        return word

    def extend(self, repo, name):
        branch, word = self.chance.choice(SIDES), f"word{next(self.count)}"
        self.written[branch].add(word)
        start = branch if self.words_on(repo, branch) else f"-B {branch} origin/main"
        repo.sh(
            f"git worktree add -q ../{word} {start}; cd ../{word}; echo {word} >{word};"
            f"git add -A; git commit -qm {word}; git worktree remove ."
        )

    def delete(self, repo, name):
        branch = self.chance.choice(SIDES)
        self.written[branch] -= self.words_on(repo, branch)
        repo.git("branch", "-qD", branch, check=False)

    def everything(self, repo):
        listing = "git for-each-ref --format='%(refname) %(objectname)' refs/heads"
        return repo.state() | {"rest": repo.sh(f"{listing}; git stash list --format='%H %gs'")}

    def stashes(self, repo):
        return set(re.findall(r"word\d+", repo.git("stash", "list")))

    def words_on(self, repo, branch):
        return set(re.findall(r"word\d+", repo.git("ls-tree", branch, check=False)))
