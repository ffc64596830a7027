"""Keeping the account's repositories from another user's job, which chooses what git fetches."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

from git_teleport import caller, disk
from git_teleport.repo.config import Config
from git_teleport.repo.git import with_config
from git_teleport.runner.folder import Folder

# What git needs to reach a public server. Anything else may be a credential, or lead to one.
_PUBLIC_VARIABLES = re.compile(
    r"PATH|TMPDIR|TZ|LANG|LC_\w+|LD_LIBRARY_PATH|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)"
    r"|GIT_(EXEC_PATH|SSL_CAINFO|SSL_CAPATH|LFS_SKIP_SMUDGE)"
)
_PUBLIC_SETTINGS = re.compile(r"(filter\.lfs|seed)\.\w+|http\.(.+\.)?(proxy|sslcainfo|sslcapath)")
_AS_NOBODY = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "git:http:https",
    "GIT_SSH_COMMAND": "false",  # LFS runs ssh by itself
    "KRB5CCNAME": os.devnull,
}
# A path as a source, a remote, a submodule or an LFS server would be read as the account.
_NO_PATHS = {"GIT_ALLOW_PROTOCOL": "git:http:https:ssh"}
_NO_LFS_PATHS = {"lfs.customtransfer.lfs-standalone-file.path": "false"}

_account: ContextVar[Mapping[str, str] | None] = ContextVar("account", default=None)


def account_environment() -> Mapping[str, str]:
    """For the container engine, which stays the account's own."""
    return _account.get() or caller.environ()


@contextlib.contextmanager
def as_provided(folder: Folder) -> Iterator[None]:
    """Within this, git reaches only what the host's owner lets that job reach."""
    provisions, own = folder.provisions(), caller.environ()
    with contextlib.ExitStack() as stack:
        if provisions.hides_disk:
            environment, settings = {**own, **_NO_PATHS}, dict(_NO_LFS_PATHS)
            if provisions.hides_credentials:
                home = stack.enter_context(disk.scratch_directory(folder.path))  # with no .netrc
                environment = {k: v for k, v in own.items() if _PUBLIC_VARIABLES.fullmatch(k)}
                environment |= _AS_NOBODY | {"HOME": str(home)}
                settings |= _public_settings(Config.of_machine())
            stack.callback(_account.reset, _account.set(own))
            stack.enter_context(caller.acting_in(None, with_config(environment, settings.items())))
        yield


def _public_settings(config: Config) -> dict[str, str]:
    settings = {key: config.get_all(key)[-1] for key in config if _PUBLIC_SETTINGS.fullmatch(key)}
    return {k: caller.expand_user(v) if "sslca" in k else v for k, v in settings.items()}
