"""Fitting a hint to the command that shows it. The library does not know which one that is."""

import re

import click

FLAG = re.compile(r"(?<![\w/.-])(?:--[a-z][a-z-]*[a-z]|-[a-z])(?![\w-])")
QUOTED = re.compile(r"(?<!\w)'(.*?)'(?!\w)")
_CLAUSE_END = re.compile(rf"{QUOTED.pattern}|(?P<end>; )")


def flags_of(command: click.Command) -> set[str]:
    return {"-h", "--help"}.union(*(each.opts + each.secondary_opts for each in command.params))


def bare_flags(text: str) -> set[str]:
    """Those outside quotes, which the reader will add to the command that they have just run."""
    return set(FLAG.findall(QUOTED.sub("", text)))


def fitted(hint: str, command: click.Command) -> str:
    """Without the clauses, between semicolons, that name an option which `command` lacks."""
    clauses = _CLAUSE_END.sub(lambda found: "\0" if found["end"] else found[0], hint).split("\0")
    kept = [clause for clause in clauses if bare_flags(clause) <= flags_of(command)]
    return "; ".join(kept).removeprefix("or ")
