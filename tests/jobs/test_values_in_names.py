"""A value given with -e stays out of the store, whatever the job names after it."""

import pygit2
import pytest

from tests.jobs.contract import run

VALUE = "made-up-4f9q2z7k"
SCRIPTS = {
    "files": "echo 1 >$V.txt; mkdir d/$V; echo 2 >d/$V/x; git add d; echo 3 >$V.out; mkfifo p$V",
    "commits": "echo 1 >$V; git add $V; git commit -qm one; git rm -q $V; git commit -qm two",
    "author": 'git commit -q --allow-empty -m one --author "$V <a@example.com>"',
    "refs": "git switch -qc x$V; git commit -q --allow-empty -m side; git switch -qc $V HEAD~;"
    "git commit -q --allow-empty -m one; git tag t$V; git tag -am $V note; git remote add $V /$V",
    "paused": "git switch -qc $V; echo 1 >>a; git commit -qam side; git switch -q -;"
    "echo 2 >>a; git commit -qam one; git merge -q $V || echo 3 >a; git add a",
    "submodule": "cd sub; git switch -qc $V; echo 1 >$V; echo 2 >>a; git remote add $V /$V; cd ..",
}


def everything_in(store, repo):
    """Each file, and each object that its seeds hold."""
    contents = [path.read_bytes() for path in store.rglob("*") if path.is_file()]
    for content in contents:
        yield content
        if content.startswith(b"# v2 git bundle"):
            repo.write("pack", content.partition(b"\n\n")[2])
            repo.sh("git unpack-objects -q <pack")
    objects = pygit2.Repository(repo.path).odb
    yield from (objects.read(oid)[1] for oid in objects)


@pytest.mark.parametrize("kind", SCRIPTS)
@pytest.mark.slow
def test_the_store_never_sees_it(laptop, origin, tmp_path, kind):
    laptop.env["GIT_TELEPORT_STORE"] = str(store := tmp_path / "store")
    laptop.sh("echo '*.out' >.gitignore")
    if kind == "submodule":
        laptop.sh(f"git submodule -q add {origin} sub; git commit -qm sub")
    job = run(laptop, f"{SCRIPTS[kind]}; echo 4 >fine", f"-eV={VALUE}", "--artifact=*.out")
    assert laptop.git("show", f"{job['branch']}:fine") == "4"
    assert [each for each in everything_in(store, laptop) if VALUE.encode() in each] == []


def test_a_folder_that_was_sent_may_have_it_in_its_name(laptop):
    laptop.write(f"{VALUE}/old", "1")
    job = run(laptop, "echo 2 >$V/new", f"-eV={VALUE}")
    assert (laptop.git("show", f"{job['branch']}:{VALUE}/new"), job["notes"]) == ("2", [])
