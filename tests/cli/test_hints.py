"""What our messages tell the user to type or read is really there."""

import ast
import functools
import os
import re
import subprocess
from collections import defaultdict

import click
import pytest

from git_teleport.cli import main
from git_teleport.cli.render.hints import FLAG, QUOTED, bare_flags, fitted, flags_of
from tests.cli.test_manuals import PAGES
from tests.support import source

# A hint that names only these is shown to someone who gave that option, or one that goes with it.
ANSWERS_TO_OPTIONS = {"--transcript", "--env", "--branch", "--push", "--reuse-branch"}
IS_QUOTED_LATER = re.compile("git | --")  # a command line, or a piece of one
HOLE = "…"  # stands for what an f-string fills in
PROGRAMS = {"teleport": main.teleport, "seed": main.seed}


def commands(name, command):
    if not isinstance(command, click.Group):
        yield name, command
        return
    for verb in command.list_commands(None):
        yield from commands(f"{name} {verb}", command.get_command(None, verb))


COMMANDS = dict(pair for program in PROGRAMS.items() for pair in commands(*program))


def texts(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(v.value if isinstance(v, ast.Constant) else HOLE for v in node.values)
        for part in node.values:
            yield from texts(part) if isinstance(part, ast.FormattedValue) else ()
    elif isinstance(node, ast.Constant):
        yield from [node.value] if isinstance(node.value, str) else ()
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def messages():
    """Every string that has words, help and docstrings included."""
    for module, tree in source.modules().items():
        yield from ((module, " ".join(text.split())) for text in texts(tree) if " " in text)


def hints(name):
    """The hints of one definition, with the variables and constants that they are made of."""
    module, definition = source.definitions()[name]
    nodes = list(source.own_nodes(definition))
    values = defaultdict(list)
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "hint":
            values["hint"].append(node.value)
        elif isinstance(node, ast.Assign):
            values[ast.unparse(node.targets[0]).rpartition(".")[2]].append(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "ui.hint":
            values["hint"].append(node)
    for hint in values["hint"]:
        yield from texts(hint)
        for part in (part for part in ast.walk(hint) if isinstance(part, ast.Name)):
            _, constant = source.definitions().get(source.resolve(module, part), (None, None))
            for value in [constant] if isinstance(constant, ast.Assign) else values[part.id]:
                yield from (text for text in texts(value) if not IS_QUOTED_LATER.match(text))


def fault_in(line):
    """What is wrong with a command line of ours, which may stop short."""
    program, *words = line.split()
    command = PROGRAMS[program]
    while isinstance(command, click.Group) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
        if not (command := command.get_command(None, verb := words.pop(0))):
            return f"no command '{verb}'"
    if words[:1] == [HOLE] and isinstance(command, click.Group):
        return None
    unknown = set(re.findall(FLAG, " ".join(words).partition(" -- ")[0])) - flags_of(command)
    return f"no option {sorted(unknown)}" if unknown else None


def command_lines(text):
    """Those in quotes, where 'git teleport' may be left out, and those after a colon."""
    for line in [*re.findall(QUOTED, text), *re.findall(r": (git (?:teleport|seed) .*)", text)]:
        if found := re.match(r"git(?: -[cC] \S+)*[ -]((?:teleport|seed)(?: .*|$))", line):
            yield found[1]
        elif line.partition(" ")[0] in main.teleport.list_commands(None):
            yield f"teleport {line}"


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ("see 'git teleport key export --file …', or 'git log --oneline'", []),
        ("run 'git -c a.b=c teleport fetch'", ["no command 'fetch'"]),
        ("it's 'key show --force'", ["no option ['--force']"]),
        ("Next: git seed show --stash", ["no option ['--stash']"]),
    ],
)
def test_a_wrong_command_would_be_noticed(text, faults):
    assert list(filter(None, map(fault_in, command_lines(text)))) == faults


def test_every_command_that_is_named_exists_with_its_options():
    lines = {(module, line) for module, text in messages() for line in command_lines(text)}
    assert len(lines) > 50
    assert {(*each, fault) for each in lines if (fault := fault_in(each[1]))} == set()


def test_every_git_command_that_is_named_exists():
    known = subprocess.check_output(["git", "--list-cmds=main"], text=True).split()
    named = {verb for _, text in messages() for verb in re.findall(r"'git ([a-z][a-z-]*)", text)}
    assert named - {*known, *PROGRAMS, "lfs", "annex"} == set()


def test_every_setting_that_is_named_is_read():
    everything = [text for tree in source.modules().values() for text in texts(tree)]
    read = {text for text in everything if " " not in text}
    setting = (
        r"(?<![\w./-])(?:(?:teleport|seed)(?:\.[a-z][a-zA-Z]*)+|GIT_TELEPORT_[A-Z_]+)\b(?!\.?[*…/])"
    )
    named = {name for _, text in messages() for name in re.findall(setting, text)}
    assert len(named) > 10
    assert {name for name in named if not any(key.startswith(name) for key in read)} == set()


def test_every_page_that_is_named_is_installed():
    """Only the manuals are: someone who has installed a wheel has no docs/."""
    said = [text for _, text in messages()]
    said += [path.read_text() for path in source.ROOT.glob("hooks/*")]
    pages = {p for text in said for p in re.findall(r"(git-(?:teleport|seed)[\w-]*)\((\d)\)", text)}
    assert pages and {".".join(page) for page in pages} <= PAGES.keys()
    files = {file for text in said for file in re.findall(r"docs/[\w-]+\.md", text)}
    assert {file for file in files if not (source.ROOT / file).exists()} == set()
    shown = (hint for name in source.definitions() for hint in hints(name))
    assert [hint for hint in shown if re.search(r"docs/|README", hint)] == []


@functools.cache
def hints_by_command():
    """What each command could show, going by the code that it can reach."""
    found = {}
    for line, command in COMMANDS.items():
        reached = source.reachable_from(
            f"{command.callback.__module__}.{command.callback.__name__}"
        )
        found[line] = {hint for name in reached for hint in hints(name)}
    return found


@pytest.mark.slow
def test_an_option_in_a_hint_belongs_to_a_command_that_can_show_it():
    """An option of another command goes in quotes, with that command."""
    unclaimed = {hint: bare_flags(hint) for each in hints_by_command().values() for hint in each}
    assert sum(map(bool, unclaimed.values())) > 20
    for line, shown in hints_by_command().items():
        for hint in shown:
            unclaimed[hint] -= flags_of(COMMANDS[line])
    assert {hint: flags for hint, flags in unclaimed.items() if flags} == {}


@pytest.mark.slow
def test_a_hint_from_shared_code_has_something_to_say_to_each_command():
    """Add a clause that needs no option, unless only giving that option leads to the failure."""
    lost = {
        (line, hint)
        for line, shown in hints_by_command().items()
        for hint in shown
        if not COMMANDS[line].hidden and bare_flags(hint) - ANSWERS_TO_OPTIONS
        if not (hint.startswith("; ") or fitted(hint, COMMANDS[line]))
    }
    assert lost == set()


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("teleport send", "add --redact; or run 'a; b --force'; or it's -v"),
        ("teleport watch", "run 'a; b --force'; or it's -v"),
        ("teleport hook pre-push", "run 'a; b --force'"),
    ],
)
def test_a_command_shows_the_clauses_that_it_has_options_for(line, shown):
    assert fitted("add --redact; or run 'a; b --force'; or it's -v", COMMANDS[line]) == shown


def test_one_failure_gets_each_commands_own_advice(laptop):
    laptop.write("big", os.urandom(100_000))
    laptop.sh("git config seed.maxSize 10k; git config teleport.prePush.send true")
    laptop.teleport("hook", "install")
    advice = [
        bare_flags(laptop.run(*line.split(), check=False).stderr.partition("hint: raise")[2])
        for line in ("git teleport send", "git teleport watch --once", "git push -q")
    ]
    assert advice == [{"--max-size", "--exclude"}, {"--exclude"}, set()]


def test_the_hint_for_a_key_that_is_in_the_way_can_be_followed(laptop, tmp_path):
    mine, theirs = (
        laptop.sh(f"git teleport key create -q --file ../{name}; cat ../{name}")
        for name in ("mine", "theirs")
    )
    setup = ["--key-file", tmp_path / "mine", "--import-key", "--no-man", "--no-completion"]
    save, replace, _ = QUOTED.findall(
        laptop.error("teleport", "setup", *setup, input=theirs)["hint"]
    )
    assert laptop.sh(save) == mine
    laptop.sh(replace, input=theirs)
    laptop.teleport("setup", *setup, input=theirs)
    assert laptop.teleport("key", "export").stdout == theirs
