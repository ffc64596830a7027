"""Two checkouts edit at random, and pass the work by ssh and through a store.

.venv/bin/pytest tests/proofs/direct_days.py
"""

import random

import pytest

from git_teleport import Refusal, Teleport
from tests.direct.conftest import here, host, there  # noqa: F401

STEPS = 60


@pytest.mark.parametrize("seed", range(12))
def test_no_edit_is_lost_or_comes_back(here, there, tmp_path, seed):  # noqa: F811
    """No file is changed on both sides between hops, so nothing may conflict."""
    chance, story = random.Random(seed), []
    here.sh("git switch -qc topic; git commit -q --allow-empty -m topic")
    near, far = (Teleport(each.path, store=tmp_path / "store") for each in (here, there))
    near.send_to(there.peer)
    sides, names = [here, there], [f"file-{number}" for number in range(6)]
    # Each file's history, and how much of it each side has seen.
    history = {name: [None] for name in names}
    seen = [dict.fromkeys(names, 0), dict.fromkeys(names, 0)]
    has_changed = [False, False]
    for step in range(STEPS):
        side = chance.randrange(2)
        repo, kind = sides[side], chance.choice(["edit"] * 4 + ["commit", "ssh", "ssh", "store"])
        story.append((side, kind))
        if kind == "edit":
            name = chance.choice(names)
            if seen[side][name] == len(history[name]) - 1:
                content = None if history[name][-1] and chance.random() < 0.3 else f"{step}\n"
                repo.write(name, content) if content else (repo.path / name).unlink()
                history[name].append(content)
                seen[side][name] += 1
                has_changed[side] = True
        elif kind == "commit":
            if not has_changed[1 - side] and seen[side] == seen[1 - side]:
                repo.sh(f"git add -A; git commit -q --allow-empty -m {step}")
                has_changed[side] = True
        else:
            if kind == "store":
                (near, far)[side].send()
            hop = near.resume_from if side else near.send_to
            hop, where = ((far, near)[side].resume, ()) if kind == "store" else (hop, ["box"])
            try:
                hop(*where)
            except Refusal as refusal:
                assert has_changed[1 - side] and "--merge" in refusal.hint, story
                hop(*where, merge=True)
            has_changed[side] = False
            seen[1 - side] = {name: max(each[name] for each in seen) for name in names}
        for each, known in zip(sides, seen, strict=True):
            found = {name: data.decode() for name, (_, data) in each.files().items()}
            assert {n: found.get(n) for n in names} == {n: history[n][known[n]] for n in names}, (
                story
            )
    near.resume_from("box", merge=True)
    near.send_to("box")
    assert here.state() == there.state()
    assert not (near.send_to("box").changed or near.resume_from("box").changed)
