"""At a terminal, a refused resume offers the ways past it."""

import os
import pty
import subprocess

import pytest


@pytest.mark.parametrize(
    ("answer", "status", "content", "trees"),
    [("stash", 0, "theirs", 1), ("worktree", 0, "ours", 2), ("", 1, "ours", 1)],
)
def test_the_answer_decides(laptop, desktop, answer, status, content, trees):
    laptop.write("a", "theirs")
    laptop.teleport("send")
    desktop.write("a", "ours")
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    done = subprocess.run(["git", "teleport", "resume"], cwd=desktop.path, **terminal)
    assert "(merge, stash, worktree, quit)" in os.read(ours, 65536).decode()
    assert (done.returncode, desktop.read("a")) == (status, content)
    assert len(desktop.git("worktree", "list").splitlines()) == trees
