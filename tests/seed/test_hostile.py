"""A seed is untrusted."""

import json
import os
import random
import zlib

import pytest

from git_teleport.errors import BadSeed, Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.manifest import dump_manifest, parse_manifest
from git_teleport.seed.pack.encoding import whole_segment
from git_teleport.seed.verify import verify
from tests.seed.states import FORK, RESOLVE
from tests.support.repos import Repo
from tests.support.seeds import Forger, bundle_of_entries, create, restoring


@pytest.fixture
def seed(laptop, tmp_path):
    laptop.make_wip()
    create(laptop, tmp_path / "x.seed")
    return tmp_path / "x.seed"


def assert_refused(seed, desktop, match):
    def traces():
        return desktop.private_state(), desktop.git("count-objects", "-v"), os.listdir(seed.parent)

    before = traces()
    for target in (desktop.path, seed.parent / "new"):
        with pytest.raises(Failure, match=match):
            restoring(seed).into(target)
    assert traces() == before


@pytest.mark.parametrize(
    "name",
    [
        b"..",
        b".",
        b".git",
        b".GiT",
        b"git~1",
        b".git. ",
        b".g\xe2\x80\x8cit",
        b"../x",
        b"/x",
        b"a\\.git",
    ],
)
def test_a_dangerous_path_is_refused(seed, desktop, name):
    forger = Forger(seed)
    inner = forger.tree((b"100644", b"config", forger.write("blob", b"owned")))
    forger.snapshot["files_tree"] = forger.tree((b"40000", name, inner))
    forger.save()
    assert_refused(seed, desktop, "unsafe path")


def test_a_write_through_an_arriving_symlink_is_refused(seed, desktop, tmp_path):
    forger = Forger(seed)
    inner = forger.tree((b"100644", b"owned", forger.write("blob", b"")))
    link = forger.write("blob", bytes(tmp_path))
    forger.snapshot["files_tree"] = forger.tree((b"120000", b"x", link), (b"40000", b"x", inner))
    forger.save()
    assert_refused(seed, desktop, "unsafe path")


def test_a_tree_bomb_is_refused(seed, tmp_path):
    forger = Forger(seed)
    mode, oid = b"100644", forger.write("blob", b"")
    for _ in range(10):
        mode, oid = b"40000", forger.tree(*((mode, b"%d" % n, oid) for n in range(10)))
    forger.snapshot["files_tree"] = oid
    forger.save()
    with pytest.raises(BadSeed, match="repeat each other"):
        restoring(seed).into(tmp_path / "new")


def test_one_blob_under_many_names_cannot_fill_the_disk(seed, desktop):
    forger = Forger(seed)
    blob = forger.write("blob", bytes(10_000_000))
    forger.snapshot["files_tree"] = forger.tree(
        *((b"100644", b"%04d" % n, blob) for n in range(9999))
    )
    forger.save()
    assert_refused(seed, desktop, "expands to more than")


def test_a_gap_in_old_history_is_refused_though_the_files_are_whole(seed, desktop):
    forger = Forger(seed)
    tree = forger.tree((b"100644", b"lost", "1" * 40))
    forger.header.refs["refs/heads/old"] = forger.repo.git("commit-tree", "-m", "old", tree)
    forger.save()
    assert_refused(seed, desktop, "damaged or incomplete")


def test_a_delta_bomb_is_refused(seed, desktop):
    base = b"".join(whole_segment([("blob", bytes(100))]).chunks())
    delta = b"\x64" + b"\x80\x80\x80\x80\x80\x20" + b"\x90\x64"  # claims a tebibyte
    seed.write_bytes(
        bundle_of_entries(base, bytes([0x60 | len(delta), len(base)]) + zlib.compress(delta))
    )
    assert_refused(seed, desktop, "expands to more than")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("snapshot.branch", "refs/heads/../../config"),
        ("snapshot.branch", "refs/heads/--force"),
        ("snapshot.branch", "refs/heads/a\ndelete refs/heads/main"),
        ("snapshot.branch", "refs/replace/x"),
        ("snapshot.head", "--all"),
        ("snapshot.head_tree", "4b825dc642cb6eb9a060e54bf8d69288fbee4904"),
        ("snapshot.index_tree", "1" * 40),
        ("snapshot.intent_to_add", ["../x"]),
        ("snapshot.private", ["/etc/passwd"]),
        ("snapshot.conflicts", [{"path": "a", "stage": 9, "mode": 33188, "oid": "1" * 40}]),
        ("snapshot.operation", {"files": {}, "refs": {"refs/tags/v1": "1" * 40}, "commits": []}),
        ("remotes", [{"name": "origin", "url": "ext::sh -c touch% owned"}]),
        ("remotes", [{"name": "origin", "url": "ssh://-oProxyCommand=x/y"}]),
        ("remotes", [{"name": "origin", "url": "--upload-pack=x:y"}]),
        ("remotes", [{"name": "origin", "url": "https://example.com/\n[core]"}]),
        ("submodules", [{"path": "d", "name": "../../hooks", "seed": "1" * 40}]),
        ("lfs", {"../../hooks/post-checkout": "1" * 40}),
        ("scope", 7),
    ],
)
def test_a_hostile_manifest_is_refused(seed, desktop, path, value):
    forger = Forger(seed)
    (forger.snapshot if "." in path else forger.manifest)[path.split(".")[-1]] = value
    forger.save()
    assert_refused(seed, desktop, "seed")


@pytest.mark.parametrize(
    ("document", "match"),
    [
        (b"[" * 200_000, "nested too deeply"),
        (b" " * (17 << 20), "larger than 16 MiB"),
        (b'{"version": 2, "anything": "else"}', "format 2"),
        (b"\xff", "malformed"),
    ],
    ids=["nested", "huge", "newer", "binary"],
)
def test_an_unreadable_manifest_is_refused(seed, desktop, document, match):
    Forger(seed).save(document)
    assert_refused(seed, desktop, match)


def test_exact_bytes_cannot_differ_from_the_file_that_a_diff_shows(seed, desktop):
    forger = Forger(seed)
    forger.snapshot["raw"] = {"a": forger.write("blob", b"something else")}
    forger.save()
    assert_refused(seed, desktop, "two versions")


def test_a_forged_operation_runs_nothing(laptop, tmp_path):
    laptop.sh(f"{FORK} git switch -q side; git rebase main || :")
    create(laptop, tmp_path / "x.seed")
    forger = Forger(tmp_path / "x.seed")
    files = forger.snapshot["operation"]["files"]
    files["rebase-merge/git-rebase-todo"] += "exec touch ran\n \tx\ttouch ran\n\rexec touch ran\n"
    files |= {
        "rebase-merge/strategy": "evil\n",
        "hooks/post-commit": "x",
        "rebase-merge/../config": "x",
    }
    forger.save()
    said = laptop.seed("restore", "../x.seed", "../new").stdout
    assert "commented out 3 exec lines" in said and "left 'rebase-merge/strategy' out" in said
    new = Repo(tmp_path / "new")
    new.sh(f"{RESOLVE} git rebase --continue; test ! -e ran; test ! -e .git/hooks/post-commit")


def test_arriving_hooks_do_not_run(laptop, desktop, tmp_path):
    for name in ("post-index-change", "reference-transaction", "post-checkout"):
        laptop.write(f"hooks/{name}", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    laptop.sh("chmod +x hooks/*; git switch -qc other; git seed create -q ../x.seed")
    desktop.git("config", "core.hooksPath", "hooks")
    desktop.seed("restore", "../x.seed")
    desktop.teleport("undo")
    assert not (tmp_path / "ran").exists()


def test_terminal_escapes_are_shown_as_text(laptop, desktop):
    laptop.write("\x1b[31m.pem", "")
    laptop.write("a", "\x1b]0;title\x07\n")
    laptop.git("commit", "-am", "\x1b[2J")
    said = laptop.teleport("send", "-m", "\x1b[1mtitle\u202e").stdout
    [session] = laptop.json("teleport", "list")
    for verb in ("show", "diff", "resume"):
        said += desktop.teleport(verb, session["id"]).stdout
    assert "\\x1b[31m.pem" in said
    assert not set(said) & {"\x1b", "\x07", "\u202e"}


def test_any_changed_or_missing_byte_fails_verification(seed, laptop):
    whole, rng = seed.read_bytes(), random.Random(0)
    assert verify(Bundle([whole]), Checkout.at(laptop.path)).snapshot.has_wip
    header_size = whole.index(b"\n\n")
    places = [*rng.sample(range(header_size), 25), *rng.sample(range(header_size, len(whole)), 10)]
    places += [whole.index(b"seed/meta") + 1, len(whole) - 1]
    damaged = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in [*damaged, *(whole[:at] for at in places[-14:]), whole + b"\0", b""]:
        with pytest.raises(BadSeed):
            verify(Bundle([content]), None)


@pytest.mark.parametrize("size", [1, 7, 4096])
def test_a_seed_may_stream_in_pieces_of_any_size(seed, size):
    whole = seed.read_bytes()
    assert (
        verify(Bundle(whole[at : at + size] for at in range(0, len(whole), size)), None).scope
        == "all"
    )


def test_an_endless_header_is_refused():
    def endless():
        yield b"# v2 git bundle\n"
        while True:
            yield b"x" * 65536

    with pytest.raises(BadSeed, match="larger than 16 MiB"):
        Bundle(endless())


def test_mutated_headers_are_read_or_refused(seed):
    whole, rng = seed.read_bytes(), random.Random(1)
    refused = 0
    for _ in range(3000):
        content = bytearray(whole[:1200])
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(3)] = rng.choice(
                [b"", b"\n", b"-", b"@", b" ", b"\xff", b"\0", b"3"]
            )
        try:
            Bundle([bytes(content)]).leading_manifest()
        except Failure:
            refused += 1
    assert 500 < refused < 3000


def test_mutated_manifests_are_read_whole_or_refused(seed):
    original = dump_manifest(Bundle([seed.read_bytes()]).leading_manifest())
    rng = random.Random(2)
    values = [None, True, -1, 1.5, 10**30, "", "\ud800", "\0", "..", [], [[]], [None], {}, {"": ""}]
    refused = 0
    for _ in range(3000):
        document = parent = json.loads(original)
        while True:
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (parent[key] and isinstance(parent[key], dict | list)) or rng.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = rng.choice(values)
        try:
            parsed = parse_manifest(json.dumps(document).encode(), 40)
        except Failure:
            refused += 1
        else:
            assert parse_manifest(dump_manifest(parsed), 40) == parsed
    assert 2000 < refused < 3000
