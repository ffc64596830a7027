"""Reaching a store when nobody is there to answer a prompt, or to give up waiting."""

from collections.abc import Mapping

from git_teleport import caller, keychain
from git_teleport.repo.config import Config
from git_teleport.repo.shared_ssh import ssh_command, takes_options

_NO_PROMPTS = {
    keychain.UNATTENDED: "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",  # which also hides core.askPass
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",  # or ssh would ask on the terminal
}
_NO_STALLS = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
_SSH_OPTIONS = " -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30"


def unattended_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {**_NO_STALLS, **environment, **_NO_PROMPTS}


def with_impatient_ssh(config: Config) -> Mapping[str, str]:
    """Otherwise it waits for ever on a network that has gone. A wrapper is left as it is."""
    command = ssh_command(config.get("core.sshCommand"))
    impatient = {"GIT_SSH_COMMAND": command + _SSH_OPTIONS} if takes_options(command) else {}
    return {**caller.environ(), **impatient}


def unattended_config(config: Config) -> Config:
    """One quick retry is for a connection that has gone stale. Its alarm does the rest."""
    return config.with_value("teleport.retries", "1").with_value("teleport.retryDelay", "0.2")
