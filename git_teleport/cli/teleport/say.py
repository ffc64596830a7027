import contextlib
from typing import Any

import click

from git_teleport.cli import jobs, launching, options
from git_teleport.environments.kinds import environment_at, place_named
from git_teleport.errors import Failure
from git_teleport.jobs import variables
from git_teleport.stores.choose import open_store


@click.command("say")
@click.argument("name", metavar="ID")
@click.argument("text")
@launching.lifecycle
@launching.agent_settings
@options.store
@options.reporting
def command(name: str, text: str, store_location: str | None, **given: Any) -> None:
    """Give a finished agent job its next turn, as a new job on the state that it ended with.

    Variables are never stored, so give them again.
    """
    from git_teleport.agents.choose import configured_agent, configured_mode
    from git_teleport.agents.conversation import Packed
    from git_teleport.jobs.launch import Request
    from git_teleport.jobs.order import AgentTask
    from git_teleport.jobs.outcome.land import land, origin_of
    from git_teleport.jobs.turn import ended_with, next_turn

    job = jobs.find_job(name, store_location)
    jobs.require_ended(job)
    order, ticket, result = job.order(), job.ticket(), job.ending()
    if not (order.agent and result.start):
        hint = "start one with 'git teleport run --agent NAME -p PROMPT'"
        raise Failure("not_an_agent", f"no agent ran in job {job.id}", hint=hint)
    checkout = origin_of(job)
    # Another machine's record chooses neither the program nor what it may do.
    agent = configured_agent(checkout.config, order.agent.name)
    earlier = configured_mode(checkout.config, agent.name) if ticket.adopted else order.agent.mode
    mode, model = agent.job_mode(given["permission_mode"] or earlier), given["model"] or order.model
    agent.command(text, model=model, mode=mode)  # fails now if it would later
    store = open_store(store_location or ticket.store, checkout.config)
    place = place_named(ticket.place.name, checkout.config, store.location)
    if place.type == ticket.place.type == "slurm":
        place = ticket.place  # with the options that the last turn was given
    branch = land(job, checkout, vouched=not ticket.adopted).branch
    previous = ended_with(job)
    talk = result.conversation_id
    request = Request(
        agent=AgentTask(agent.name, text, agent.template, mode),
        model=model,
        conversation=Packed(agent.name, talk, job.result_conversation, []) if talk else None,
        directory=order.directory,
        variables=variables.gather(given["assignments"], given["env_files"]),
        timeout=given["timeout"],
        variants=[{} if ticket.adopted else order.settings],
        artifacts=order.artifacts,
        branch=branch or (order.branch if ticket.may_advance else None),
        reuse_branch=ticket.reuses_branch,
        push=bool(ticket.push_to),
        pull_request=order.pull_request,
        is_work_tree=False,
        follows=job.id,
        began_on=previous.head,
        withheld=order.withheld,
    )
    with contextlib.closing(environment_at(place)) as environment:
        environment.begin(checkout)
        captured = launching.checked(environment, lambda: next_turn(job, checkout, previous))
        job.mark_read()
        launching.start(captured, request, environment, store, background=given["background"])
