"""Finding secrets that have no shape of their own, by where they stand."""

import re
from collections.abc import Iterator

from git_teleport.seed.secrets.secret import Secret
from git_teleport.seed.secrets.values import is_placeholder, looks_random, without_stock_words

_PASSWORD = "a password in a connection string"
_NEARBY = 300
# The patterns are for text in lower case, and each starts with a literal, which `re` finds fast.
# An escape is taken whole or not at all, so that masking leaves JSON valid.
_ESCAPED = rb"\\u[0-9a-f]{4}"
_HOST = rb"(?P<host>[\w.${}-]{1,255}+|\[[0-9a-f:]{2,45}\])"
_USER = rb"(?P<user>[^\s:/?#\"'`<>\\]{0,128}+)"
_IN_URL = rb"(?P<password>(?:[^\s/\"'`<>\\,]|%s){1,256})" % _ESCAPED
_URL = rb"://%s:%s@%s" % (_USER, _IN_URL, _HOST)
_ORACLE = rb"jdbc:oracle:\w{3,4}:(?P<user>\w{1,128}+)/%s@/{0,2}%s" % (_IN_URL, _HOST)
_GO_MYSQL = rb"(?<!\w)(?P<user>[\w.-]{1,64}+):%s@tcp\(%s" % (_IN_URL, _HOST)
_VALUE = (
    rb" ?= ?(?:\\{0,3}['\"](?P<quoted>(?:[^\n\"'\\]|%s){1,256}+)\\{0,3}['\"]"
    rb"|(?P<bare>(?:[^\s;&\"'`<\\]|%s){1,256}+))" % (_ESCAPED, _ESCAPED)
)
_NEIGHBOUR = (
    rb"(?<!\w)(?:%s)(?:=| = ?(?=[^;\n]{1,99};))"
    rb"(?:tcp:)?\\{0,3}['\"]?(?P<value>[^\s;&,:\"'\\]{1,255})"
)
_HOST_KEYS = rb"server|host|hostaddr|hostname|data source|address|dsn"
_USER_KEYS = rb"user|user id|username|uid"
# Keys that are known by the name before them.
_ASSIGNED = rb"[\\\"']{0,4} {0,20}(?:=>|[=: ]) {0,20}[\\\"']{0,4}"
_LABELLED = (
    ("an AWS secret key", b"secret_access_key", _ASSIGNED + rb"([a-z0-9+/]{40})(?![a-z0-9+/=])"),
    ("an AWS secret key", b"secretaccesskey", _ASSIGNED + rb"([a-z0-9+/]{40})(?![a-z0-9+/=])"),
    ("an Azure storage key", b"accountkey", rb"=([a-z0-9+/]{86}==)"),
    ("an Azure access key", b"accesskey", rb"=([a-z0-9+/]{43}=)"),
    ("an npm token", b":_authtoken", rb"=\"?([a-z0-9+/=_.-]{30,}+)"),
)
_AZURE_EMULATOR = b"Eby8vdM02xNOcqFl"  # starts the one key that it accepts, which is public
_SAYS_SO = rb"passw|secret|token|key|credential"
_NOWHERE = (
    rb"[^.]*|.*\$.*|127\..*|0\.0\.0\.0|host\.docker\.internal"
    rb"|(?:.*\.)?(?:localhost|test|invalid|example|(?:example|domain|host|hostname|server)\.\w+)"
)


def find_passwords(text: bytes) -> Iterator[Secret]:
    lowered = text.lower()
    yield from _in_addresses(text, lowered)
    yield from _in_settings(text, lowered)
    for kind, label, value in _LABELLED:
        for match in re.finditer(label + value, lowered) if label in lowered else ():
            key = text[match.start(1) : match.end(1)]
            if looks_random(key) and not (is_placeholder(key) or key.startswith(_AZURE_EMULATOR)):
                yield Secret(kind, *match.span(1))


def _in_addresses(text: bytes, lowered: bytes) -> Iterator[Secret]:
    """As in postgres://user:password@host."""
    for sign, shape in ((b"://", _URL), (b"jdbc:oracle:", _ORACLE), (b"@tcp(", _GO_MYSQL)):
        for match in re.finditer(shape, lowered) if sign in lowered else ():
            start, end = match.span("password")
            is_port = re.match(rb"[0-9]+[?#]", match["password"])
            if not is_port and _is_real(text[start:end], match["user"], match["host"]):
                yield Secret(_PASSWORD, start, end)


def _in_settings(text: bytes, lowered: bytes) -> Iterator[Secret]:
    """As in "Server=host;Password=...", "host=host password=..." and "//host?password=..."."""
    for label in (b"password", b"pwd"):
        for match in re.finditer(label + _VALUE, lowered) if label in lowered else ():
            before = _lines(lowered[max(0, match.start() - _NEARBY) : match.start()])[-1]
            after = _lines(lowered[match.end() : match.end() + _NEARBY])[0]
            start, end = match.span("quoted" if match["quoted"] else "bare")
            if _is_code(match, before, after) or is_placeholder(text[start:end]):
                continue
            around = before + b" " + after
            host = re.search(_NEIGHBOUR % _HOST_KEYS, around)
            if before.endswith((b"?", b"&", b";", b"&amp;")):
                host = host or re.search(rb"://(?P<value>[\w.-]++)\S*\Z", before)
            user = re.search(_NEIGHBOUR % _USER_KEYS, around)
            if host and _is_real(text[start:end], user["value"] if user else b"", host["value"]):
                yield Secret(_PASSWORD, start, end)


def _lines(text: bytes) -> list[bytes]:
    return text.replace(rb"\n", b"\n").split(b"\n")


def _is_code(match: re.Match[bytes], before: bytes, after: bytes) -> bool:
    """A keyword argument, an assignment, the end of a longer name, or a shell's $PWD."""
    if not re.search(rb"(?:\A|[;&?\s\"'=]|--)\Z", before[-2:]) or before.endswith(b", "):
        return True
    if match["quoted"]:
        is_joined = re.fullmatch(rb" ?[+.&].*[+.&] ?", match["quoted"])  # "pwd=" + secret + ";"
        return bool(is_joined) or after.startswith((b",", b")"))
    return bool(re.search(rb"\A/|[,(\[]\Z|\w\(|\A\w+(?:\.\w+)+\)*\Z", match["bare"]))


def _is_real(password: bytes, user: bytes, host: bytes) -> bool:
    """Anyone may guess a stock password. A simple one counts only for a host that exists."""
    lowered = password.lower()
    if is_placeholder(password) or lowered in (user, host):
        return False
    own = without_stock_words(lowered.replace(user, b"") if len(user) > 2 else lowered)
    is_description = re.fullmatch(rb"[a-z_.-]+", password) and re.search(_SAYS_SO, password)
    if len(password) < 6 or len(own) < 3 or is_description:
        return False
    if not re.fullmatch(_NOWHERE, host):
        return True
    decoded = re.sub(rb"%[0-9A-Fa-f]{2}", b"", password)
    is_mixed = all(re.search(each, decoded) for each in (rb"[A-Za-z]", rb"[0-9]"))
    return len(password) >= 8 and (looks_random(decoded) or (is_mixed and len(own) >= 6))
