"""Branches that are built on one another stay so."""

import pytest

from tests.sync.conftest import api, branch, shelf, sync

STACK = ("low", "mid", "top")


@pytest.mark.parametrize("checked_out", ["main", "low", "top"])
@pytest.mark.slow
def test_a_stack_stays_whole_when_both_machines_add_to_its_foot(two, checked_out):
    laptop, desktop = two
    for name, start in zip(STACK, ("main", *STACK), strict=False):
        branch(laptop, name, start)
    sync(laptop), sync(desktop)
    for repo in two:
        branch(repo, "low", file=repo.path.name)
        repo.sh("git rebase -q --update-refs low top; git switch -q main")
    desktop.sh(f"git switch -q {checked_out}; echo edit >>a")
    before = desktop.state(), shelf(desktop)

    sync(laptop), sync(desktop), sync(laptop)
    assert desktop.git("rev-parse", "top~2", "top~") == desktop.git("rev-parse", "low", "mid")
    assert desktop.git("rev-list", "--count", "main..top") == "5"
    assert desktop.git("status", "--short").split() == ["M", "a"]
    assert shelf(laptop) == shelf(desktop)
    assert sync(desktop) == sync(laptop) == {}
    assert not [note for note in api(desktop).undo().notes if "later work" in note]
    assert (desktop.state(), shelf(desktop)) == before


def test_the_first_work_tree_waits_if_the_second_cannot_follow(two):
    laptop, desktop = two
    branch(laptop, "low")
    branch(laptop, "top", "low")
    sync(laptop), sync(desktop)
    laptop.sh("git commit -q --allow-empty -m upstream; git push -q")
    laptop.sh("git rebase -q --update-refs main top; git switch -q main")
    for repo in two:
        branch(repo, "top")
    desktop.sh("git switch -q low; git worktree add -q ../top top")
    before = shelf(desktop)
    sync(laptop)

    assert sync(desktop) == {"low": "stacked", "top": "sent conflict"}
    assert shelf(desktop) == before
