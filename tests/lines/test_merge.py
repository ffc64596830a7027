"""`resume --merge`."""

import pytest

from tests.lines.conftest import states


def subjects(repo):
    return repo.git("log", "--format=%s", "--topo-order", "origin/main..").split("\n")


def diverge(pair, ours, theirs):
    one, two = pair
    two.sh(f"{theirs}; git teleport send")
    one.sh(ours)
    return one, two


def test_everything_on_both_sides_arrives_staged_as_it_was_and_undo_reverts_it(pair):
    one, two = diverge(
        pair,
        "sed -i s/^2$/two/ long; git commit -qm ours long; git mv d/x d/moved; echo 1 >new1; chmod +x b",
        "sed -i s/^29$/last/ long; git commit -qm theirs long; echo y >>e/y; git add e; echo x >>d/x; echo 2 >new2",
    )
    before = one.state()
    refused = one.error("teleport", "resume")
    assert refused["hint"].startswith("add --merge") and one.state() == before
    one.teleport("resume", "--merge")
    assert subjects(one) == ["ours", "theirs", "long"]
    assert one.sh("git status --short").splitlines() == [
        "MM a", " M b", "RM d/x -> d/moved", "M  e/y", "?? new1", "?? new2", "?? note"
    ]  # fmt: skip
    assert one.read("d/moved") == "x\nx\n" and {"two", "last"} <= set(one.read("long").split())
    merged = one.state()
    one.teleport("undo")
    assert one.state() == before and states(one) == {"topic": "diverged"}
    one.sh("git teleport undo; git teleport send")
    two.teleport("resume")
    assert two.state() == merged


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (
            "git commit -q --amend -m reworded --only",
            "git commit -q --allow-empty -m next --only",
            ["next", "reworded"],
        ),
        (
            "git commit -q --allow-empty -m next --only",
            "echo 0 >>long; git commit -q --amend -m redone long",
            ["next", "redone"],
        ),
        (
            "echo s >s; git add s; git commit -qm same s",
            "echo s >s; git add s; git commit -qm like s; echo t >>s; git commit -qm on s",
            ["on", "like", "long"],
        ),
        (
            "echo more >>a; git commit -qam ours",
            "git commit -qam theirs",
            ["ours", "theirs", "long"],
        ),
    ],
)
@pytest.mark.slow
def test_commits_are_replayed_once(pair, ours, theirs, expected):
    one, _ = diverge(pair, ours, theirs)
    assert one.json("teleport", "resume", "--merge")["changed"]
    assert subjects(one) == expected


def test_a_pushed_commit_is_not_rewritten(pair):
    one, two = diverge(
        pair,
        "echo 1 >>b; git commit -qm ours b; git push -q origin topic",
        "echo 2 >>e/y; git commit -qm theirs e",
    )
    parents = [repo.git("rev-parse", "HEAD") for repo in (one, two)]
    one.teleport("resume", "--merge")
    assert one.git("rev-parse", "HEAD^1", "HEAD^2").split() == parents


def test_a_pull_is_no_conflict_and_needs_no_flag(machine):
    one, two, three = map(machine, ("one", "two", "three"))
    one.sh("echo edit >>a; git add a; git teleport send")
    three.sh("echo pushed >>b; git commit -qam pushed; git push -q")
    two.sh("git pull -q; git teleport resume")
    assert (two.git("log", "-1", "--format=%s"), two.sh("git status --short")) == (
        "pushed",
        "M  a\n",
    )


def test_changes_that_equal_the_arriving_ones_block_nothing(pair):
    one, two = diverge(pair, "echo same >>b", "echo same >>b; echo more >more")
    one.teleport("resume")
    assert one.state() == two.state()


def test_a_change_that_was_taken_back_here_is_not_lost_to_a_plain_resume(pair):
    one, _ = diverge(pair, "rm note", "echo more >more")
    assert "--merge" in one.error("teleport", "resume")["hint"]
    one.teleport("resume", "--merge")
    assert ("note" in one.files(), "more" in one.files()) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("commit", ["", "; git commit -qm edit long"])
def test_a_conflict_changes_nothing_unless_markers_are_asked_for(pair, commit):
    one, _ = diverge(
        pair, f"sed -i s/^5$/ours/ long{commit}", f"sed -i s/^5$/theirs/ long{commit}; echo 2 >new"
    )
    before = one.state()
    error = one.error("teleport", "resume", "--merge")
    assert (error["code"], error["details"], one.state()) == ("conflict", ["long"], before)
    assert one.json("teleport", "resume", "--merge", "--allow-conflicts", check=False)[
        "conflicts"
    ] == ["long"]
    assert one.read("long").split("\n")[5:8] == ["ours", "=======", "theirs"] and one.read("new")
    assert [one.git("show", f":{n}:long").split()[4] for n in (1, 2, 3)] == ["5", "ours", "theirs"]
    assert one.state()["operation"] == ("MERGE_HEAD\n" if commit else "")
    one.teleport("undo")
    assert one.state() == before


def test_a_paused_operation_is_not_merged(pair):
    one, _ = diverge(
        pair,
        "git stash -q; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~",
        "echo 2 >new",
    )
    error = one.error("teleport", "resume", "--merge")
    assert error["code"] == "operation_in_progress" and "--worktree" in error["hint"]


def test_the_users_merge_driver_counts(pair):
    one, _ = diverge(
        pair,
        "echo ours >>note; echo 'note merge=union' >.git/info/attributes",
        "echo theirs >>note",
    )
    one.teleport("resume", "--merge")
    assert one.read("note") == "note\nours\ntheirs\n"


@pytest.mark.slow
def test_submodules_merge_too(machine, origin):
    one, two = machine("one"), machine("two")
    one.sh(
        f"git submodule -q add {origin} sub; git commit -qm sub; seq 9 >sub/a; git teleport send"
    )
    two.sh(
        "git teleport resume; cd sub; sed -i s/9/nine/ a; echo t >t; git add t; git commit -qm t; cd ..; git teleport send"
    )
    one.sh("cd sub; sed -i s/1/one/ a; echo o >o; git add o; git commit -qm o")
    before = one.state()
    one.teleport("resume", "--merge")
    assert (
        one.read("sub/a").split()[::8] == ["one", "nine"]
        and one.sh("git -C sub status --short") == " M a\n"
    )
    assert one.read("sub/o") + one.read("sub/t") == "o\nt\n"
    one.teleport("undo")
    assert one.state() == before


@pytest.mark.parametrize("commit", ["", "; git add $f; git commit -qm $f $f"])
@pytest.mark.slow
def test_two_machines_that_merge_at_once_end_equal_and_fall_silent(pair, commit):
    for repo, name in zip(pair, ("first", "second"), strict=True):
        repo.sh(f"f={name}; echo 1 >$f{commit}; git teleport send")
    for step in ("resume --merge", "watch --once", "resume --merge"):
        for repo in pair:
            repo.teleport(*step.split())
    assert pair[0].state() == pair[1].state()
    if commit:  # each had replayed its own, and the one whose order prevailed says so
        assert sum(bool(repo.json("teleport", "watch", "--once")["id"]) for repo in pair) == 1
    for _ in range(2):
        assert [repo.json("teleport", "watch", "--once")["id"] for repo in pair] == [None, None]
        assert [repo.json("teleport", "resume")["changed"] for repo in pair] == [False, False]


@pytest.mark.slow
def test_the_base_outlasts_pruning_and_git_gc_even_for_a_third_machine(machine):
    one, two, three = map(machine, ("one", "two", "three"))
    one.sh("seq 9 >note; git teleport watch --once")
    two.teleport("resume")
    one.sh(
        "for n in 1 2 3; do sed -i 1s/.*/one$n/ note; git teleport watch --once --keep 1; done; git gc -q --prune=now"
    )
    three.teleport("resume")
    two.sh("sed -i s/9/nine/ note; git teleport send")
    for repo in (one, three):
        repo.teleport("resume", "--merge")
        assert repo.read("note").split()[::8] == ["one3", "nine"]
