"""Which lines of a file like `.env` may hold a secret.

The file's name already speaks against it, so a line is suspect unless it is plainly harmless.
"""

import re
from collections.abc import Iterator

from git_teleport.seed.secrets.ordinary import SWITCH, is_ordinary
from git_teleport.seed.secrets.values import is_placeholder, looks_random, without_stock_words

_SETTING = rb"(?:export\s+|set\s+)?([\w@/.:\[\]-]+)\s*=\s*(.*)|([\w.-]+):\s+(.*)"
_SECRET_NAME = rb"""(?xi)
    pass(?!port|ive|enger) | pwd | secret | token | cred | key(?!board|word|cloak|space)
    | auth(?!or) | authoriz | salt | pepper | private | sign(?:ing|ature) | cookie | webhook
    | mnemonic | phrase | bearer | licen[cs]e
    | (?<![a-z])(?:pw|pin|pat|psk|sk|jwt|otp|seed)(?![a-z])
"""
_ABOUT_A_SECRET = rb"""(?xi)
    [_.-](?: ttl | timeout | lifetime | expiry | expires(?:_in)? | enabled? | disabled? | required
        | length | size | path | file | dir | host | port | domain | name | type | mode | method
        | driver | provider | algorithm | header | prefix | rounds | limit )\Z
    | (?:max|min)_tokens\Z
"""
_PASSWORD_INSIDE = (
    rb"(?i)://[^\s:/@]*:(\S+)@|(?:pass(?:word)?|pwd|secret|token|key|auth)(?:=|: | is )([^\s;&]+)"
    rb"|(?<!\S)[\w.@-]+:([a-z]+[0-9][^\s/:]*)(?!\S)"  # admin:hunter2
)
# A section's heading, and what direnv is usually asked to do.
_STRUCTURE = rb"\[[\w .:\"-]+\]|(?:use|layout|dotenv\w*|source\w*|watch_file|workon|PATH_add)\b.*"
_SHORTEST_SECRET = 4
_LONGEST_PLAIN_LINE = 1000


def suspect_lines(text: bytes) -> Iterator[tuple[bytes, int]]:
    """Each with its number."""
    for number, line in enumerate(text.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if len(line := line.strip()) >= _SHORTEST_SECRET and not _is_harmless(line):
            yield line, number


def _is_harmless(line: bytes) -> bool:
    if len(line) > _LONGEST_PLAIN_LINE:
        return False
    uncommented = line.lstrip(b"#; \t")
    if not (setting := re.fullmatch(_SETTING, uncommented)):
        return bool(uncommented != line or re.fullmatch(_STRUCTURE, line)) and _is_plain(line)
    name, rest = setting[1] or setting[3], setting[2] or setting[4] or b""
    value, *comment = re.split(rb"\s#", rest, maxsplit=1)
    value = value.strip().strip(b"\"'")
    if looks_random(name) or not all(map(_is_plain, comment)):
        return False
    if re.match(rb"ENC\[|encrypted:", value):
        return True
    if not _is_plain(value):
        return False
    if re.search(_SECRET_NAME, name) and not re.search(_ABOUT_A_SECRET, name):
        return bool(re.fullmatch(SWITCH, value)) or _stands_in(value) or _is_address(name, value)
    is_prose = uncommented != line and setting[3] and b" " in value  # as in "# Note: ..."
    return bool(is_prose) or is_ordinary(name, value)


def _is_plain(text: bytes) -> bool:
    passwords = (b"".join(groups) for groups in re.findall(_PASSWORD_INSIDE, text))
    return not looks_random(text) and all(_stands_in(each) or _is_stock(each) for each in passwords)


def _is_stock(password: bytes) -> bool:
    return password.replace(b"_", b"").isalpha() and not without_stock_words(password)


def _stands_in(value: bytes) -> bool:
    """The default in ${NAME:-default} is a value like any other."""
    return is_placeholder(value) and not re.search(rb"\$\{\w+:?[-=][^}$]", value)


def _is_address(name: bytes, value: bytes) -> bool:
    return bool(re.search(rb"(?i)ur[li]\Z", name) and re.match(rb"https?://", value))
