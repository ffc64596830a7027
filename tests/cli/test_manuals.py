"""The manuals against the real commands."""

import re
from pathlib import Path

import click
import pytest

from git_teleport.cli import main

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: re.sub(r"\\f[BIRP]|\\&", "", path.read_text()).replace("\\-", "-")
    for path in sorted(ROOT.glob("man/*.1"))
}
SECTIONS = [
    "NAME",
    "SYNOPSIS",
    "DESCRIPTION",
    "OPTIONS",
    "EXAMPLES",
    "CONFIGURATION",
    "EXIT STATUS",
    "SEE ALSO",
]
SHARED = {
    "--json",
    "--quiet",
    "--verbose",
    "--progress",
    "--no-progress",
    "--color",
    "--no-color",
    "--store",
}
VERBS = [
    (group, verb) for group in (main.teleport, main.seed) for verb in group.list_commands(None)
]


def long_options(command):
    own = (
        p.opts + p.secondary_opts
        for p in command.params
        if isinstance(p, click.Option) and not p.hidden
    )
    inner = (long_options(each) for each in getattr(command, "commands", {}).values())
    return {name for names in own for name in names if name.startswith("--")}.union(*inner)


def section(page, name):
    return re.search(rf'^\.SH "?{name}"?\n(.*?)(?=^\.SH|\Z)', page, re.S | re.M)[1]


def documents(page, group, verb):
    return re.search(rf"^\.B git {group.name} {verb}\b", section(page, "SYNOPSIS"), re.M)


@pytest.mark.parametrize(("group", "verb"), VERBS, ids=lambda each: getattr(each, "name", each))
def test_every_option_is_in_the_verbs_page(group, verb):
    [page] = [page for page in PAGES.values() if documents(page, group, verb)]
    if verb == "schedule":  # it takes those of `run`, and refers to that page
        page += PAGES["git-teleport-run.1"]
    assert long_options(group.get_command(None, verb)) - SHARED <= set(
        re.findall(r"--[a-z-]+", page)
    )


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_the_usual_sections_and_only_real_options(name):
    page = PAGES[name]
    assert [s for s in re.findall(r'^\.SH "?([A-Z ]+)', page, re.M) if s in SECTIONS] == SECTIONS
    commands = [
        group.get_command(None, verb) for group, verb in VERBS if documents(page, group, verb)
    ]
    terms = " ".join(re.findall(r"^\.T[PQ]\n(.*)", section(page, "OPTIONS"), re.M))
    assert set(re.findall(r"--[a-z-]+", terms)) <= {"--version"}.union(*map(long_options, commands))


def test_every_setting_and_variable_is_in_a_page():
    source = "".join(path.read_text() for path in ROOT.glob("git_teleport/**/*.py"))
    names = set(re.findall(r'"((?:teleport|seed)\.[a-z][\w.]+|GIT_TELEPORT_[A-Z_]+[A-Z])"', source))
    manuals = "".join(PAGES.values())
    assert len(names) > 10
    assert {name for name in names if name not in manuals} == set()
