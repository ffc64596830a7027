"""`K=a,b,c`: one job for each combination of some variables' values."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping

from git_teleport.errors import Failure
from git_teleport.jobs.variables import NAME

MOST_JOBS = 100
_SEPARATOR = re.compile(r"(?<!\\),")


def variants(axes: Iterable[str], taken: Collection[str] = ()) -> list[dict[str, str]]:
    """The last axis varies fastest. `taken` are the names that are set in other ways."""
    values: dict[str, list[str]] = {}
    for axis in axes:
        name, _, listed = axis.partition("=")
        if not (re.fullmatch(NAME, name) and listed):
            raise _bad(f"'{axis}' is not NAME=VALUE,VALUE...", "write it as in LR=0.1,0.01")
        if name in values or name in taken:
            raise _bad(f"{name} is set twice", "give all its values to one --matrix")
        values[name] = [value.replace("\\,", ",") for value in _SEPARATOR.split(listed)]
        if "" in values[name]:
            raise _bad(f"{name} has an empty value", "write a comma inside a value as '\\,'")
    if (count := math.prod(map(len, values.values()))) > MOST_JOBS:
        raise _bad(f"the matrix has {count} jobs", f"run at most {MOST_JOBS} at a time")
    return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]


def axis(name: str, values: Iterable[str]) -> str:
    """As `variants` reads it."""
    return f"{name}=" + ",".join(value.replace(",", "\\,") for value in values)


def label(variant: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in variant.items())


def _bad(message: str, hint: str) -> Failure:
    return Failure("bad_matrix", message, hint=hint)
