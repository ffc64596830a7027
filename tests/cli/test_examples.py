"""The commands in the docs, run as they are written."""

import re
from pathlib import Path

import pytest

from tests.support.repos import Repo

ROOT = Path(__file__).parents[2]


def test_the_stock_git_recipes_recover_each_kind_of_seed(laptop, origin, tmp_path):
    shallow = Repo.clone(origin.as_uri(), tmp_path / "shallow", "--depth=1")
    Repo.clone(origin, tmp_path / "clone")
    for repo in (laptop, shallow):
        repo.sh("echo c >c; git add c; git commit -qm unpushed")
        repo.make_wip()
    laptop.sh(
        "git seed create ../whole.seed; git seed create --since origin/main ../thin.seed;"
        "git seed create --scope squashed ../squashed.seed; git -C ../shallow seed create ../shallow.seed"
    )
    for script in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/seed-format.md").read_text(), re.S):
        Repo(tmp_path).sh(script)
    for name in ("copy", "clone", "cut"):
        assert Repo(tmp_path / name).state() | {"head": ""} == laptop.state() | {"head": ""}
    assert Repo(tmp_path / "cut").git("log", "--format=%s") == "unpushed\ntwo"
    assert Repo(tmp_path / "files").files() == laptop.files()


def examples_in(page):
    text = "\n".join(
        re.findall(r"^\.EX\n(.*?)^\.EE", (ROOT / "man" / page).read_text(), re.S | re.M)
    )
    return re.findall(r"^\$ (.*)", text.replace("\\-", "-").replace("\\(aq", "'"), re.M)


@pytest.mark.parametrize(
    ("page", "result"), [("git-seed.1", "copy"), ("git-teleport.1", "elsewhere")]
)
def test_a_pages_examples_work(laptop, tmp_path, page, result):
    laptop.make_wip()
    laptop.sh("\n".join(examples_in(page)))
    assert Repo(tmp_path / result).state() == laptop.state()
