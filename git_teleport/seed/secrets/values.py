"""Telling a value that may be secret from one that only stands in for a secret."""

import re

_STAND_IN = rb"""(?xi)
    \$\{ | \$\( | \{\{ | \#\{ | %\( | \{\w*\} | <[\w .-]+> | \*\*\* | \.\.\. | xxxx | redact
    | \A(?: \$[a-z_]\w* | \$\d | %\w+% | %[sv] | @\w+@ | __\w+__ | \[[\w -]+\] | \W* )\Z
    | \A(?: enc\[ | encrypted: | op:// | vault: )
    | \A\W*your | change[_ -]?(?:me|this|it) | replace[_ -]?me | placeholder | example
"""
_PLAIN_RUN = rb"""(?x)
    (?: [A-Z]{1,20} | [A-Z]{0,5}[a-z]{1,20}(?:[A-Z][a-z]{2,20})* )? [0-9]{0,8}
    | [0-9]{1,4}[A-Za-z]{1,3} | [A-Za-z]{1,5}[0-9]{1,2}[A-Za-z]{1,2}[0-9]?
"""


def is_placeholder(value: bytes) -> bool:
    """Nothing, a variable, a blank to fill in, or something already masked or encrypted."""
    return bool(re.search(_STAND_IN, value))


def looks_random(text: bytes) -> bool:
    """Whether any part is neither a word, a number, nor a name such as utf8mb4."""
    runs = re.findall(rb"[A-Za-z0-9]{6,}", text)
    return any(len(run) > 40 or not re.fullmatch(_PLAIN_RUN, run) for run in runs)
