"""Telling a value that may be secret from one that only stands in for a secret."""

import re

_STAND_IN = rb"""(?xi)
    \$\{ | \$\( | \{\{ | \#\{ | %\( | \{\w*\} | <[\w .-]+> | \*\*\* | \.\.\. | xxxx | redact
    | \A(?: \$(?-i:[A-Z0-9_]+|[A-Za-z_]+) | %\w+% | %[sv] | @\w+@ | __\w+__
        | \[[\w -]+\] | <.*> | \W* )\Z
    | \A(?: enc\[ | encrypted: | op:// | vault: )
    | \A\W*your(?:[\W_]|pass|secret|token|key|api|strong)
    | change[_ -]?(?:me|this|it) | replace[_ -]?me | placeholder | example
"""
_STOCK_WORDS = (
    rb"pass(?:w[o0]?r?d|phrase)?|p[a@4][s$5]{2}w[o0]?r?d|pwd?|s[e3]cr[e3]t|test(?:ing)?|dummy|fake"
    rb"|sample|demo|admin|root|guest|user(?:name)?|postgres|mysql|mongo|redis|rabbit|tiger|token"
    rb"|foo|bar|baz|abc|xyz|qwerty|hunter2|super|strong|secure|some|here|local|dev|app|the|my|db|api|key"
    rb"|%[0-9a-f]{2}|[\W_]|[0-9]"
)
_PLAIN_RUN = rb"""(?x)
    (?: [A-Z]{1,20} | [A-Z]{0,5}[a-z]{1,20}(?:[A-Z][a-z]{2,20}|Db|Id|In|It|Me|To)* )? [0-9]{0,8}
    | [A-Z]?[a-z]{2,12}(?:SQL|DB|QL|API|URL|JS|MQ|ID)
    | [0-9]{1,4}[A-Za-z]{1,3} | [A-Za-z]{1,5}[0-9]{1,2}[A-Za-z]{1,2}[0-9]?
"""


def is_placeholder(value: bytes) -> bool:
    """Nothing, a variable, a blank to fill in, or something already masked or encrypted."""
    return bool(re.search(_STAND_IN, value))


def without_stock_words(password: bytes) -> bytes:
    """The letters that are left once those of "db_password" and the like are taken out."""
    return re.sub(_STOCK_WORDS, b"", password.lower())


def looks_random(text: bytes) -> bool:
    """Whether any part is neither a word, a number, nor a name such as utf8mb4."""
    runs = re.findall(rb"[A-Za-z0-9]{6,}", text)
    return any(len(run) > 40 or not re.fullmatch(_PLAIN_RUN, run) for run in runs)
