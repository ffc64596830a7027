"""What counts as a secret, and what only resembles one."""

import base64
import json
import random
from pathlib import Path

import pytest

import git_teleport
from git_teleport.agents.redaction import masked
from git_teleport.repo.config import Config
from git_teleport.seed.secrets import find_secrets, has_credential_name
from git_teleport.seed.secrets.files import credentials_in, leaks_in
from git_teleport.session import titles
from tests.secrets.samples import (
    CERTIFICATE,
    PASSWORD,
    PRIVATE_KEY,
    TOKEN,
    TOKENS,
    made,
    web_token,
)

CONNECTIONS = [
    "postgres://app:{}@db.internal:5432/prod",
    "DATABASE_URL='mysql+pymysql://root:{}@localhost/x'",
    "redis://:{}@10.0.0.7",
    "mongodb+srv://me@corp.io:{}@cluster0.mongodb.net/?w=1",
    "amqp://app:{}@[::1]/",
    "jdbc:postgresql://db/prod?user=app&password={}&ssl=true",
    "jdbc:sqlserver://db:1433;user=sa;password={};",
    "jdbc:oracle:thin:app/{}@db:1521",
    "app:{}@tcp(db:3306)/prod",
    'Server=tcp:db,1433;User Id=sa;Password="{}";',
    "Driver=x; Pwd = {}; Data Source = db;",
    'psql "host=db port=5432 password={} dbname=prod"',
    "host=db password='{}'",
    "mysql --host=db --password={}",
]


def found(text):
    return [text[start:end] for _, start, end, _ in find_secrets(text.encode())]


@pytest.mark.parametrize("template", TOKENS)
def test_prefixed_tokens(template):
    assert len(found(f"value = '{made(template)}'")) == 1


@pytest.mark.parametrize(
    "template",
    [
        "aws_secret_access_key = <40b>",
        '"SecretAccessKey": "<40b>"',
        "AccountName=x;AccountKey=<86b>==",
        "SharedAccessKey=<43b>=",
        "//registry.npmjs.org/:_authToken=<36h>",
        "Private-Lines: 1\n<48b>",
    ],
)
def test_keys_that_are_known_by_their_label(template):
    assert len(found(made(template))) == 1


@pytest.mark.parametrize("template", CONNECTIONS)
def test_passwords_in_connection_strings(template):
    text = template.format(PASSWORD)
    assert found(text) == [PASSWORD]
    record = masked(json.dumps(f"first\n{text}\nlast").encode())
    assert json.loads(record) == f"first\n{template.format('REDACTED******')}\nlast"
    for name in ("message", "prompt_or_command"):
        assert PASSWORD[:5].lower() not in str(titles.describe(Config(b""), **{name: text})).lower()


@pytest.mark.parametrize("template", CONNECTIONS)
@pytest.mark.parametrize(
    "stand_in",
    [
        "postgres",
        "password123",
        "${DB_PASS}",
        "$PW",
        "{{pw}}",
        "%s",
        "<password>",
        "***",
        "!ChangeMe!",
    ],
)
def test_stock_passwords_and_placeholders_are_none(template, stand_in):
    assert not found(template.format(stand_in))


def test_a_simple_password_counts_only_for_a_host_that_may_exist():
    assert found("postgres://app:{}@db.corp.io".format("bluewhale")) == ["bluewhale"]
    assert not found("postgres://app:bluewhale@localhost")


@pytest.mark.parametrize(
    "text",
    [
        "postgres://postgres:postgres@localhost",
        "postgresql://scott:tiger@db.corp.io/test",
        "https://corp.io:8080?mail=someone@corp.io",
        "connect(host=settings.host, password=settings.db2pass)",
        "connect(host=host,password=read_it())",
        '"Server=db.corp.io;Password=" + given + ";"',
        r"HOST=box.corp.io\nPWD=/home/me/work2go",
        "glpat-put-your-own-token-here",
        made("pk_live_<24a>"),
        made("AccountKey=Eby8vdM02xNOcqFl<70b>=="),
        web_token(sub="1234567890", name="John Doe"),
        web_token(sub="me", exp=1_500_000_000),
        web_token(some="payload"),
    ],
)
def test_lookalikes(text):
    assert not found(text)


def test_a_web_token_that_is_still_good():
    assert found(web_token(sub="me", exp=4_000_000_000))


def test_random_base64_and_our_own_source_hold_nothing():
    noise = random.Random(1).randbytes(1 << 20)
    sources = [
        *Path(git_teleport.__file__).parent.rglob("*.py"),
        *Path(__file__).parent.glob("*.py"),
    ]
    for text in (
        base64.b64encode(noise),
        base64.encodebytes(noise),
        *map(Path.read_bytes, sources),
    ):
        assert not list(find_secrets(text))


@pytest.mark.parametrize("seed", range(8))
def test_any_token_is_found_once_wherever_it_stands_and_masks_cleanly(seed):
    chance = random.Random(seed)
    frames = ["{}", "x={}", '"{}",', "é {} ü", r"a\n{}", "\x1b[32m{}\x1b[0m", "?q=%22{}%22", "({})"]
    lines, expected = ["filler " * chance.randrange(40) for _ in range(1500)], []
    for number in sorted(chance.sample(range(len(lines)), 100)):
        lines[number] += chance.choice(frames).format(made(chance.choice(TOKENS), chance))
        expected.append(number + 1)
    text = chance.choice(["\n", "\r\n"]).join(lines)
    content = text.encode(["utf-8", "utf-16", "utf-16-be", "utf-32"][seed % 4])
    size = chance.randrange(9000, 90_000)
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    assert [leak.line for leak in leaks_in(chunks)] == expected

    record = json.dumps(text).encode()
    hidden = masked(record)
    assert len(hidden) == len(record)
    assert json.loads(hidden).count("REDACTED") == len(expected)
    assert not list(find_secrets(hidden))


@pytest.mark.parametrize(
    "unit", ["eyJ-", "://a:", "://a:b@", "password=", "host=a pwd=b ", "a:b", "sk-", "sl.", "AKIA/"]
)
def test_repetition_does_not_stall_the_search(unit):
    assert found(f"{unit * 30_000} @tcp( {TOKEN}")[-1] == TOKEN


def test_utf16_that_was_appended_to_a_file_is_read_and_binary_is_not():
    assert list(leaks_in([b"a=1\n" + TOKEN.encode("utf-16")]))
    assert not list(leaks_in([b"\x89PNG\0\0\1 " + TOKEN.encode()]))


@pytest.mark.parametrize("original", [".env", "prod.env", ".npmrc", "id_rsa", "tls.key", ".netrc"])
@pytest.mark.parametrize(
    "copy",
    [
        "{}~",
        "#{}#",
        ".{}.swp",
        "{}.bak",
        "{}.orig~",
        "{}_old",
        "{} copy",
        "{} (2)",
        "{}.2024-05-01",
        "Copy of {}",
        "{}.~1~",
    ],
)
def test_copies_of_credentials(original, copy):
    assert has_credential_name(f"d/{copy.format(original)}".encode())


@pytest.mark.parametrize(
    "name",
    [
        ".env-prod",
        ".env_local",
        ".envrc.local",
        ".env.dist.local",
        "id_ed25519_work",
        "id_rsa.txt",
        "credentials copy.json",
        ".aws/credentials.bak",
    ],
)
def test_variants_of_credentials(name):
    assert has_credential_name(name.encode())


@pytest.mark.parametrize(
    "name",
    [
        ".env.example~",
        ".env-sample",
        "id_rsa.pub.bak",
        "id_rsa_test.py",
        ".environment",
        "a.bak",
        "~",
        "#",
    ],
)
def test_other_names(name):
    assert not has_credential_name(name.encode())


@pytest.mark.parametrize(
    "line",
    [
        "FEATURE=1",
        "export APP_NAME='My shop'  # shown in the header",
        "# see https://symfony.com/doc/current/configuration/secrets.html",
        "@corp:registry=https://npm.corp.io/",
        "always-auth=true",
        "//npm.corp.io/:_authToken=${NPM_TOKEN}",
        "API_KEY=",
        "TOKEN_TTL=3600",
        "DATABASE_URL=mysql://app:!ChangeMe!@127.0.0.1:3306/app?charset=utf8mb4",
        "DATABASE_URL=postgres://postgres:postgres@localhost/app",
        "LOG_LEVEL=verbose",
        "REDIS_HOST=cache:6379",
        "DB_IMAGE=postgres:16-alpine",
        "ALLOWED=localhost:3000,*.corp.io,10.0.0.0/8",
        "UPLOADS=${HOME}/uploads",
        "GRACE=1m30s",
        "# Note: run cache:clear after changing this",
        "[distutils]",
        "use flake",
    ],
)
def test_harmless_settings(line):
    assert not credentials_in(b".env", line.encode())


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=letmein",
        "DB_PASSWORD: letmein",
        "# DB_PASSWORD=letmein",
        "# the password is letmein",
        "DB_PASSWORD=${FROM_CI:-letmein}",
        "A=1 PASSWORD=letmein",
        "STRIPE=<24a>",
        "A=1 # <24a>",
        "DB=mysql://app:{}@db/app".format("letmein"),
        "BASIC=admin:hunter2",
        "BASIC=admin:12345",
        "# admin:hunter2",
        "DB_USER=admin:letmein",
        "LOGIN=admin/letmein",
        "WIFI=correct horse battery staple",
        "ROOT=Summer2024!",
        "ADMIN=letmein",
        "ADMIN=${FROM_CI:-letmein}",
        "CARD=4539148803436467",
        "CURL_OPTS=-u admin:letmein",
        "DB_CONNECTION=scott/letmein@db",
        "FEED=https://corp.io/feed?auth=letmein",
        "_auth=<22a>==",
        "<43a>=",
        "letmein",
    ],
)
def test_suspect_settings(line):
    assert credentials_in(b".env", f"A=1\n{made(line)}\n".encode())[-1].line == 2


def test_only_public_or_encrypted_key_files_are_harmless():
    assert not credentials_in(b"ca.pem", f"Me\n{'=' * 40}\n{CERTIFICATE}".encode())
    assert not credentials_in(b"tls.key", b"\0GITCRYPT\0noise")
    assert credentials_in(b"both.pem", (CERTIFICATE + PRIVATE_KEY).encode())
    assert credentials_in(b"store.p12", b"\x30\x82\0\1")
