"""`git teleport` with no verb."""

from git_teleport.cli import ui
from git_teleport.cli.render.jobs import headline
from git_teleport.cli.render.tables import print_sessions
from git_teleport.jobs.follow import notifications, settle
from git_teleport.jobs.state import unread_jobs
from git_teleport.session.find import recent_sessions
from git_teleport.session.surroundings import surroundings
from git_teleport.stores.choose import is_on_this_machine_only

_RECENT = 5


def show_overview() -> None:
    checkout, _, store = surroundings(None)
    settle(store.location, ui.warn)
    local = " (on this machine only)" if is_on_this_machine_only(store) else ""
    ui.say("Store: ", ui.Styled(store.location, "bold"), local)
    if recent := recent_sessions(store, checkout, _RECENT, ui.warn):
        print_sessions(recent, with_repository=not checkout)
    else:
        ui.say("No sessions yet. Start with 'git teleport send', or see 'git teleport -h'.")
    if unread := notifications(unread_jobs(), ui.warn, peek=True):
        ui.say("Unread results (see 'git teleport inbox'):")
        for notification in unread[-_RECENT:]:
            ui.say("  ", *headline(notification))
