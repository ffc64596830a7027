"""Random edits go there and back, again and again, exactly."""

import random

import pytest

from git_teleport import Teleport
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import capture
from git_teleport.seed.restore.undo import undo
from git_teleport.session.send import Sending, send
from git_teleport.stores.directory import DirectoryStore

pytestmark = pytest.mark.slow

PATHS = ["a", "b", "d", "d/x", "d/x/deep", "e/y", "new", "new/n", "'s p'", "$'\\xe9'"]


def random_edit(rng):
    path, other, word = rng.choice(PATHS), rng.choice(PATHS), rng.randrange(5)
    make_room = f'rm -rf {path}; mkdir -p "$(dirname {path})" &&'
    return rng.choice(
        [
            *[f"{make_room} echo {word} >{path}"] * 4,
            f"test -L {path} || echo {word} >>{path}",
            f"{make_room} ln -s /nowhere/{word} {path}",
            f"{make_room} touch {path}",
            f"rm -rf {path}",
            f"test -d {path} || chmod {rng.choice('+-')}x {path}",
            f"git mv {path} {other}",
            f"git add -A {path}",
            f"git add -N {path}",
            f"git rm -rf --cached {path}",
            f"git reset {path}",
            "git add -A",
            f"git commit -m {word}",
            f"git commit --amend -m {word}",
            f"git switch -c branch{rng.randrange(10**6)}",
            "git stash -u; git commit --allow-empty -m x; git stash pop",
            "git revert --no-edit HEAD~",
            "git revert --abort",
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_random_edits_round_trip(laptop, desktop, tmp_path, seed):
    rng, store = random.Random(seed), DirectoryStore(tmp_path / "store")
    here, there = laptop, desktop
    here.sh("for n in 1 2; do git commit -q --allow-empty -m unpushed; done")
    for _ in range(5):
        here.sh("".join(f"({random_edit(rng)}) || :\n" for _ in range(8)))
        sent, before = here.private_state(), there.state()
        how = Sending(self_contained=rng.random() < 0.3)
        session = send(capture(Checkout.at(here.path)), store, how).session
        assert here.private_state() == sent
        restored = Teleport(there.path, store=store.location).resume(session.id)
        assert there.state() == here.state()
        if restored.changed and rng.random() < 0.5:
            undo(Checkout.at(there.path))
            assert there.state() == before
            undo(Checkout.at(there.path))
        here, there = there, here


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_pass_through_a_disk_without_modes(laptop, desktop, tmp_path, seed):
    rng, store = random.Random(seed), DirectoryStore(tmp_path / "store")
    desktop.sh("git config core.fileMode false; git config core.symlinks false")
    laptop.sh("for n in 1 2; do git commit -q --allow-empty -m unpushed; done")
    for _ in range(3):
        laptop.sh("".join(f"({random_edit(rng)}) || :\n" for _ in range(10)))
        before = laptop.state()
        for here, there in ((laptop, desktop), (desktop, laptop)):
            session = send(capture(Checkout.at(here.path)), store, Sending()).session
            restored = Teleport(there.path, store=store.location).resume(session.id)
        assert (laptop.state(), restored.changed) == (before, False)
