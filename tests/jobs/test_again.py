"""`rerun`, `--after` and `diff --job` on work that is more than plain files."""

import pytest

from tests.jobs.contract import output, run
from tests.jobs.contract_interactive import api
from tests.jobs.contract_long import ended

pytestmark = pytest.mark.slow


def test_submodules_a_paused_merge_and_given_files_come_again(laptop, origin):
    laptop.git("submodule", "add", "-q", origin, "sub")
    laptop.sh("echo given >.gitignore; git add .; git commit -qm sub; git switch -qc other")
    laptop.sh("echo 1 >b; git commit -qam 1; git switch -q main; echo 2 >b; git commit -qam 2")
    laptop.sh("git merge other || :; echo edit >>sub/a; echo g >given")
    script = "cat sub/a given b; git status -s; git rev-parse MERGE_HEAD; echo job >>sub/b"
    first = run(laptop, script, "--include=given")
    laptop.sh("git merge --abort; git branch -qD other; git -C sub checkout -q .; rm given")
    assert output(laptop.json("teleport", "rerun")) == output(first)
    assert laptop.teleport("diff", "--job", "--", "d").stdout == ""
    lines = api(laptop).diff(job=True).patch.splitlines()
    assert [line for line in lines if line.startswith(b"+")] == [b"+++ b/sub/b", b"+job"]


def test_an_agent_begins_with_the_conversation_that_it_began_with(laptop):
    first = laptop.json("teleport", "run", "--agent=claude", "-p", "run: echo 1 >made")
    assert "to be told" in laptop.teleport("say", first["id"], check=False).stderr
    second = laptop.json("teleport", "say", "run: echo 2 >>made")
    for job, made in ((first, "1"), (second, "1\n2")):
        again = laptop.json("teleport", "rerun", job["id"])
        assert again["summary"][:7] == job["summary"][:7] and again["branch"] != job["branch"]
        assert laptop.git("show", f"{again['branch']}:made") == made


def test_a_follower_takes_what_is_merged_already_and_stops_at_a_conflict(laptop):
    first = ended(laptop, "echo theirs >a; rm b")
    first.pull(apply=True)
    second = ended(laptop, "cat a; echo more >a", after=first.id)
    assert (second.logs(), second.status) == ("theirs\n", "completed")
    laptop.write("a", "ours\n")
    third = ended(laptop, "echo ran", after=second.id)
    assert (third.logs(), third.wait().reason, third.wait().branch) == ("", "conflict", None)


@pytest.mark.parametrize("arguments", [("run", "--", "a && b"), ("run", "pytest -x")])
def test_a_command_for_a_shell_gets_a_hint(laptop, arguments):
    assert "'sh -c'" in laptop.teleport(*arguments, check=False).stderr
    assert api(laptop).sessions() == []
