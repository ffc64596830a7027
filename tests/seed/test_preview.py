"""What a hub's page is given of a session's changes."""

import random

from git_teleport.model import preview
from git_teleport.model.preview import parse_preview
from git_teleport.model.work import Work
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.capture import capture
from git_teleport.seed.preview import preview_of_work

LINES = ["diff --git a/x b/x\n", "@@ -1 +1 @@\n", "\n", "+\r\n", "x" * 70_000 + "\n", "no end"]


def previewed(repo):
    captured = capture(Checkout.rooted_at(repo.path))
    return parse_preview(preview_of_work(captured, Work(), None).packed())


def test_each_file_has_the_hunks_that_git_gives(laptop):
    chance = random.Random(18)
    for round_number in range(2):
        if round_number:
            laptop.commit()
        for number in range(12):
            laptop.write(f"f {number}", "".join(chance.choices(LINES, k=chance.randrange(6))))
    index, patches = previewed(laptop)
    assert len(index.changes.files) == len(laptop.git("diff", "--name-only").splitlines()) > 8
    for file in index.changes.files:
        laptop.git("diff", "--output=../patch", "--", file.path.decode())
        expected = (laptop.path.parent / "patch").read_bytes().partition(b"\n@@ ")[2]
        assert patches[file.start : file.end] == b"@@ " + expected


def test_no_file_crowds_out_another_and_totals_are_of_all(laptop, monkeypatch):
    monkeypatch.setattr(preview, "LARGEST_PATCH", 10_000)
    monkeypatch.setattr(preview, "LARGEST_PATCHES", 30_000)
    monkeypatch.setattr(preview, "MOST_FILES", 4)
    for name in "123":
        laptop.write(f"n{name}", f"{name * 9}\n" * 2000)
    laptop.write("n4", "small\n")
    laptop.write("n5", "unlisted\n")
    changes = previewed(laptop).listing.changes
    assert (changes.total, changes.added) == (5, 6002)
    shown = [(file.added, file.gap, (file.end - file.start) // 1000) for file in changes.files]
    assert shown == [(2000, "cut", 9), (2000, "cut", 9), (2000, "cut", 4), (1, "", 0)]


def test_a_credential_that_was_deleted_is_not_in_it(laptop):
    laptop.write(".env", "DATABASE=somewhere-private\n")
    laptop.git("add", "-f", ".env")
    laptop.commit()
    laptop.git("rm", "-q", ".env")
    index, patches = previewed(laptop)
    assert ([(f.path, f.removed, f.gap) for f in index.changes.files], patches) == (
        [(b".env", 1, "secret")],
        b"",
    )
