"""The names of files that hold credentials."""

import functools
import re

# Lines of NAME=VALUE, which many projects commit with nothing secret in them.
_SETTINGS = r"""
    \.env(?:[._-][^/]*)? [^/]*\.env [^/]*\.env\.(?:local|dev|development|staging|prod|production)
    \.envrc(?:[._-][^/]*)? \.flaskenv \.dev\.vars(?:\.[^/]*)?
    \.npmrc \.pypirc \.my\.cnf \.s3cfg \.boto \.terraformrc secrets\.toml
"""
_KEYS = r"""
    [._]netrc \.authinfo \.pgpass pgpass\.conf \.mylogin\.cnf \.htpasswd \.git-credentials
    \.dockercfg \.vault-token \.vault[_-]pass(?:word)?(?:\.txt)? credentials\.tfrc\.json
    id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)? [^/.]*[_-]id_(?:rsa|dsa|ecdsa|ed25519)
    ssh_host_[^/]*_key [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfstate)
    \.?credentials\.json client_secret[^/]*\.json service[_-]account[^/]*\.json
    (?:[^/]*\.)?kubeconfig application_default_credentials\.json
    \.aws/credentials \.docker/config\.json \.kube/config \.cargo/credentials(?:\.toml)?
    \.gem/credentials \.codex/auth\.json gh/hosts\.yml
"""
_CREDENTIALS = _SETTINGS + _KEYS
_TEMPLATE = rb"[._-](?:example|sample|template|tmpl|tpl|dist|defaults?|schema)(?:\.[a-z]+)?\Z"
# What editors, merge tools, file managers and people add to the name of a copy.
_COPY_MARK = rb"""(?x)
    (?: ~ | ~head | \.~\d+~ | \.sw[a-p] | \.un~ | \.kate-swp | ___jb_(?:tmp|old)___
      | [._-](?:bak|bk|bkp|backup|old|orig|original|rej|save|saved|tmp|temp|new|prev|local)\d*
      | [._-]\d+ )\Z
    | (?: (?:\ -\ |[ _.-])copy(?:\ ?\d+)? | \ ?\([^()]*\) | \ \d+ | \.sync-conflict-[\w-]+
        | _(?:backup|base|local|remote)_\d+ )(?=(?:\.\w+)?\Z)
    | \Acopy\ of\ | \A\.?\#(?=.) | \#\Z
"""
_MOST_MARKS = 6


def has_credential_name(path: bytes) -> bool:
    return _is_named(path, _CREDENTIALS)


def has_settings_name(path: bytes) -> bool:
    """Of the credentials' names, those like `.env` and `.npmrc`."""
    return _is_named(path, _SETTINGS)


def _is_named(path: bytes, names: str) -> bool:
    folder, _, name = path.lower().rpartition(b"/")
    parent = b"/" + folder.rpartition(b"/")[2] + b"/"
    spellings = _originals(name)
    if not any(_pattern(names).search(parent + each) for each in spellings):
        return False
    return name.endswith(b"local") or not any(re.search(_TEMPLATE, each) for each in spellings)


def _originals(name: bytes) -> list[bytes]:
    """`name`, and each name that it may be a copy of."""
    found = [name]
    for _ in range(_MOST_MARKS):
        if (shorter := re.sub(_COPY_MARK, b"", found[-1])) == found[-1]:
            break
        found.append(shorter)
    if len(found) > 1:  # vim hides its files behind a dot
        found += [each[1:] for each in found[1:] if each.startswith(b".")]
    if name.startswith((b".", b"id_")) and name.endswith(b".txt"):  # Notepad insists
        found.append(name.removesuffix(b".txt"))
    return found


@functools.cache
def _pattern(names: str) -> re.Pattern[bytes]:
    return re.compile(rf"/(?:{'|'.join(names.split())})\Z".encode())
