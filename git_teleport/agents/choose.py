"""Agents by name. This is where a job starts:

    agent = configured_agent(config, "claude")          # on the machine that asks
    agent = agent_named(agent.name, agent.template)     # on the machine that runs it
    command = agent.command(prompt, model=..., mode=..., resume=...)
    report = agent.report()
    for line in output:
        show(report.feed(line))

Only a `Portable` agent has a conversation to carry, or to resume.
"""

from git_teleport.agents.base import Agent, Portable
from git_teleport.agents.claude import Claude
from git_teleport.agents.codex import Codex
from git_teleport.agents.template import Template
from git_teleport.errors import Failure
from git_teleport.repo.config import Config

SECTION = "teleport-agent"
BUILT_IN: dict[str, Portable] = {agent.name: agent for agent in (Claude(), Codex())}


def configured_agent(config: Config, name: str) -> Agent:
    return agent_named(name, config.get(f"{SECTION}.{name}.command"))


def configured_mode(config: Config, name: str) -> str | None:
    """The user's own choice for when no permission mode is asked for."""
    return config.get(f"{SECTION}.{name}.permissionMode") or None


def agent_named(name: str, template: str | None = None) -> Agent:
    if template:
        return Template(name, template)
    if name not in BUILT_IN:
        raise Failure(
            "unknown_agent",
            f"there is no agent called '{name}'",
            hint=f"use {' or '.join(BUILT_IN)}, or set {SECTION}.{name}.command",
        )
    return BUILT_IN[name]
