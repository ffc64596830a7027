"""`git lfs prune` keeps only what refs need, which is less than unfinished work does."""

import pytest

from tests.support.programs import need

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def tracked(laptop, desktop):
    need("git-lfs")
    laptop.sh("git lfs install --skip-repo; git lfs track '*.bin'; git add -A; git commit -qm lfs")
    laptop.git("push", "-q")


@pytest.mark.parametrize("then", [":", "git add x.bin", "git add x.bin; git commit -qm mine"])
def test_undo_puts_back_a_file_whose_object_was_pruned(laptop, desktop, then):
    laptop.sh(f"echo mine >x.bin; {then}; git teleport send")
    before = laptop.state()
    desktop.sh("git teleport resume; git reset -q origin/main; echo theirs >x.bin")
    desktop.teleport("send")
    laptop.sh("git teleport resume; git reflog expire --expire=now --all; git lfs prune")
    laptop.teleport("undo")
    assert laptop.state() == before

    laptop.sh("git lfs prune; git teleport undo")
    assert laptop.read("x.bin") == "theirs\n"
    laptop.sh("for _ in 1 2 3; do git teleport undo --drop 1; done")
    assert [each.name for each in laptop.path.glob(".git/teleport/undo/*")] == ["undone"]


def test_a_staged_file_whose_object_was_pruned_still_travels(laptop, desktop):
    laptop.sh("echo mine >x.bin; touch -d 2001-01-01 x.bin; git add x.bin")
    laptop.sh("rm -r .git/lfs/objects/*; git teleport send")
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
