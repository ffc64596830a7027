"""Changes that are packed without git."""

import io
import random

from git_teleport.repo.git import scratch_file
from git_teleport.seed.pack.delta import apply_delta, delta_of_ends


def test_a_delta_of_ends_gives_the_new_content_and_holds_only_the_middle():
    chance = random.Random(1)
    for _ in range(500):
        head, old, new, tail = (
            bytes(chance.choices(b"ab", k=chance.choice([0, 1, 5, 300]))) for _ in range(4)
        )
        delta = delta_of_ends(head + old + tail, head + new + tail)
        with scratch_file() as base:
            base.write(head + old + tail)
            base.flush()
            assert b"".join(apply_delta(base, io.BytesIO(delta))) == head + new + tail
        assert len(delta) <= len(new) + 24
