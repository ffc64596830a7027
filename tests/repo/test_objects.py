"""Reading and writing objects, on both engines."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import AUTHOR, Person
from git_teleport.repo.engine import open_objects
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.reader import MissingObject, ObjectReader, describe_all


@pytest.mark.parametrize(
    ("author", "shown"),
    [
        (AUTHOR, "git-teleport <seed@git-teleport.invalid>"),
        (Person("Zoë Ng Jr.", "zoe@example.com"), "Zoë Ng Jr. <zoe@example.com>"),
        (Person(' "A\n<B>", ', "<a@b>\udcff"), "AB <a@b>"),
        (Person("<>", ""), "git-teleport <seed@git-teleport.invalid>"),
    ],
)
def test_both_engines_write_the_same_commit(repo, author, shown):
    checkout = Checkout.at(repo.path)
    head, tree = repo.git("rev-parse", "HEAD", "HEAD^{tree}").split()
    written = set()
    for engine in (open_objects, PlumbingObjects):
        with engine(checkout) as objects:
            written.add(objects.write_commit(tree, [head], "café\n\nbody \udce9\n", 5, author))
    [oid] = written
    assert repo.git("log", "-1", "--format=%an <%ae> %P", oid) == f"{shown} {head}"
    repo.git("fsck", "--strict")


def test_reader_goes_on_after_a_miss_a_limit_and_an_abandoned_stream(repo):
    repo.write("big file", b"x" * (3 << 20))
    repo.commit()
    with ObjectReader(Checkout.at(repo.path).git) as reader:
        assert reader.read("HEAD:no such") is None
        assert reader.read("HEAD:a\ninfo HEAD") is None
        assert reader.read("HEAD:big file", limit=1000) is None
        assert next(reader.stream("HEAD:big file")).startswith(b"x")
        assert reader.read("HEAD:a", limit=2) == b"a\n"
        with pytest.raises(MissingObject):
            list(reader.stream("1" * 40))


def test_a_kept_reader_gives_the_answers_that_a_new_git_would(repo):
    checkout, names = Checkout.at(repo.path), ["HEAD", "refs/heads/topic", "HEAD:new", "-x", "a b"]
    steps = (
        "git branch topic",
        "git pack-refs --all",
        "echo >new; git add new; git commit -qm new",
        "git branch -f topic; git gc -q",
        "git branch -qD topic; git switch -q --orphan unborn",
    )
    with checkout.reading():
        for step in steps:
            repo.sh(step)
            fresh = Checkout.at(repo.path)
            assert checkout.lookup(names) == fresh.lookup(names)
            assert [*map(checkout.resolve, names)] == [*map(fresh.resolve, names)]
        with ThreadPoolExecutor() as pool:
            assert pool.submit(lambda: checkout.kept_reader).result() is None
    assert checkout.kept_reader is None


def test_both_engines_find_the_same_merge_base(repo):
    fork, tree = repo.git("rev-parse", "HEAD", "HEAD^{tree}").split()
    one, two = (repo.git("commit-tree", "-p", fork, "-m", name, tree) for name in "ab")
    stranger = repo.git("commit-tree", "-m", "root", tree)
    for engine in (open_objects, PlumbingObjects):
        with engine(Checkout.at(repo.path)) as objects:
            found = [objects.merge_base(one, other) for other in (two, one, fork, stranger)]
        assert found == [fork, one, fork, None]


def test_describing_many_leaves_out_what_is_not_here(repo):
    found = describe_all(Checkout.at(repo.path).git, ["HEAD:a", "HEAD:x 1", "HEAD:d", "HEAD:a"])
    assert {name: each[1:] for name, each in found.items()} == {
        "HEAD:a": ("blob", 2),
        "HEAD:d": ("tree", 29),
    }
