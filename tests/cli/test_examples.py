"""The commands in the docs, run as they are written."""

import re
from pathlib import Path

import pytest

from tests.support.agents import stand_ins
from tests.support.repos import Repo, sealed_environment
from tests.support.sshd import sshd  # noqa: F401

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


def readme_commands(heading):
    """The machine and the command of each line in the section's first console block."""
    text = (ROOT / "README.md").read_text().split(f"## {heading}\n")[1]
    return re.findall(r"^(\w*)\$ +(.*)", text.split("```")[1], re.M)


def test_the_readmes_quick_start_reaches_a_second_machine(laptop, desktop, tmp_path):
    machines = {"laptop": laptop, "desktop": desktop}
    for name, machine in machines.items():
        home = sealed_environment(tmp_path / f"{name}-home", "")["HOME"]
        machine.env = {"HOME": home, "GIT_TELEPORT_KEY_FILE": f"{home}/key"}
    laptop.make_wip()
    said = ""
    for name, command in readme_commands("Set up, then sync"):
        said = machines[name].sh(command, input=said)
    assert desktop.state() == laptop.state()


@pytest.mark.service
def test_the_readmes_jobs(laptop, sshd, tmp_path):  # noqa: F811
    tools = tmp_path / "tools"
    tools.mkdir()
    stand_ins(tools)
    laptop.env = {"PATH": f"{tools}:{sshd.environment()['PATH']}", "ANTHROPIC_API_KEY": "dummy-key"}
    laptop.write("Makefile", "test:\n\ttest -f a\nformat:\n\techo formatted >>a\n")
    job = ""
    for _, command in readme_commands("Run"):
        result = laptop.run(
            "sh", "-c", command.replace("me@box.example.com", sshd.host).replace(" ID", f" {job}")
        )
        if "--background" in command:
            job = laptop.json("teleport", "list")[0]["id"]
        if "--agent" in command:
            assert "Turn 1: fix the flaky test" in result.stdout + result.stderr
    assert laptop.read("a") == "a\nformatted\n"


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    broken = [
        f"{page.name}: {name}#{anchor}"
        for page in pages
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())
        if not (target := page.parent / name if name else page).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
