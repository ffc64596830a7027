import click

from git_teleport.cli import options, ui
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.stores.choose import chosen_location, is_hub


@click.command("worker")
@click.option("--env", "name", metavar="NAME", help="The environment to serve.")
@click.option(
    "-j",
    "--jobs",
    "slots",
    type=click.IntRange(1, 1024),
    default=2,
    metavar="N",
    help="Run N jobs at once (default 2).",
)
@click.option(
    "--allow-user", "users", multiple=True, metavar="USER", help="Also run this user's jobs."
)
@click.option(
    "--image", "images", multiple=True, metavar="IMAGE", help="Run their jobs only in this image."
)
@click.option("--no-network", is_flag=True, help="Also keep their jobs off the network.")
@click.option(
    "--lend-credentials", is_flag=True, help="Still fetch and push for them as this account."
)
@click.option("--wrapper", metavar="COMMAND", help="Start each job's runner through this.")
@click.option(
    "--link", "links", multiple=True, metavar="NAME=PATH", help="Put this folder in each checkout."
)
@click.option("--agent", metavar="NAME", help="The agent for a job that has only a prompt.")
@click.option("--stdio", is_flag=True, help="Serve one ssh client instead of a hub.")
@options.store
@options.reporting
def command(
    name: str | None,
    slots: int,
    users: tuple[str, ...],
    images: tuple[str, ...],
    no_network: bool,
    lend_credentials: bool,
    wrapper: str | None,
    links: tuple[str, ...],
    agent: str | None,
    stdio: bool,
    store_location: str | None,
) -> None:
    """Run a hub's jobs on this machine.

    A job has all the rights of this account, unless an image or --wrapper confines it.
    """
    if stdio:
        from git_teleport.runner.host import main

        main()
    if not name:
        raise click.UsageError("name the environment to serve with --env")
    if images and not users:
        raise click.UsageError("--image needs --allow-user")
    if (no_network or lend_credentials) and not images:
        raise click.UsageError("--no-network and --lend-credentials need --image")
    config = Config.read()
    if not is_hub(location := chosen_location(store_location, config)):
        raise Failure("not_a_hub", f"the store '{location}' is not a hub", hint="add --store URL")
    from git_teleport.agents.choose import configured_agent
    from git_teleport.environments.base import require_ready
    from git_teleport.environments.hub import queue_at
    from git_teleport.jobs.confinement import Confinement
    from git_teleport.jobs.worker import Worker
    from git_teleport.model.job import check_image_name
    from git_teleport.runner.container.engine import Engine
    from git_teleport.runner.provisions import Provisions, parse_links

    provisions = Provisions(parse_links(links)).on_this_host()
    for image in images:
        check_image_name(image)
    require_ready(name, [*provisions.problems(), *(Engine.problems() if images else ())])
    if agent:
        configured_agent(config, agent)
    wrapper = wrapper or config.get("teleport.workerWrapper")
    if users and not (wrapper or images):
        ui.warn(f"jobs from {', '.join(users)} will have all the rights of this account")
    Worker(
        queue_at(location),
        name,
        users,
        slots,
        wrapper,
        agent,
        config,
        ui.status,
        provisions,
        Confinement(images, no_network, lend_credentials),
    ).serve()
