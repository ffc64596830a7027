"""A merge that reports no conflict has lost, doubled and brought back nothing."""

import pytest

from git_teleport.repo.trees import FILE, Entry, edit_tree
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.merge.blends import content_at
from git_teleport.seed.merge.states import merge_states
from git_teleport.seed.merge.trees import TreeMerger
from tests.merge.exchange import Exchange

# Git aligns `twice` after the third dash on one side, and after the second on the other.
BASE, OURS, THEIRS = (
    f"the first line {middle} then comes a long and unchanged ending"
    for middle in ("- - -", "more - - - twice - -", "- - twice - -")
)


def tree(objects, words, path=b"d/f"):
    blob = objects.write("blob", "".join(f"{word}\n" for word in words.split()).encode())
    return edit_tree(objects, objects.checkout.empty_tree, {path: Entry(FILE, blob)})


@pytest.mark.parametrize("seed", [4, 12, 14, 16, 29, 63, 117, 141, 5055])
def test_random_work(objects, seed):
    """tests/proofs/many_merges.py has more seeds."""
    assert Exchange(objects, seed, apart=seed % 2 == 0).live(80)["clean"]


@pytest.mark.parametrize("path", [b"d/f", b"renamed"])
def test_an_edit_that_git_would_make_twice_is_a_conflict(objects, repo, path):
    trees = tree(objects, BASE), tree(objects, OURS), tree(objects, THEIRS, path)
    merged = TreeMerger(objects).merge(*trees)
    assert [stage[:2] for stage in merged.stages] == [(path, 1), (path, 2), (path, 3)]
    marked = "line <<<<<<< ours more - - - twice - - ======= - - twice - - >>>>>>> theirs then"
    assert marked in " ".join(content_at(objects, path, merged.tree).decode().split())
    repo.write(".git/info/attributes", "* merge=union\n")
    assert not TreeMerger(objects).merge(*trees).stages


def test_the_same_line_in_two_places_is_two_edits(objects):
    base, ours, theirs, both = (tree(objects, w) for w in ("a b", "x a b", "a b x", "x a b x"))
    assert TreeMerger(objects).merge(base, ours, theirs) == (both, (), False)


@pytest.mark.parametrize("theirs", ["a b c d e f g", "x a b c d e f g"])
def test_a_line_moved_here_and_deleted_or_moved_there_is_a_conflict(objects, theirs):
    trees = (tree(objects, words) for words in ("a b c x d e f g", "a b c d e f g x", theirs))
    assert TreeMerger(objects).merge(*trees).conflicts == {b"d/f"}


def test_a_deleted_line_does_not_come_back_from_a_commit_that_was_reset(objects):
    root = objects.write_commit(tree(objects, "a z"), [], "root", 1)
    draft = objects.write_commit(tree(objects, "a gone z"), [root], "draft", 2)

    def state(head, files):
        committed = objects.commit(head).tree
        return Snapshot(head, None, committed, committed, tree(objects, files))

    sides = state(draft, "a gone z"), state(root, "a gone new z"), state(draft, "a z")
    assert merge_states(objects, *sides, (), {}).snapshot.conflicts
