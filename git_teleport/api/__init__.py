"""What each verb does, without a terminal. The command line is a thin layer on this.

A method imports what it needs when it is called, since start-up is most of an everyday command.
"""

from git_teleport.api.machine import MachineVerbs
from git_teleport.api.schedules import ScheduleVerbs
from git_teleport.api.stored import StoredVerbs
from git_teleport.api.work import WorkVerbs


class Teleport(WorkVerbs, StoredVerbs, ScheduleVerbs, MachineVerbs):
    """`git teleport`, as if it were run in `path` with the variables `environ`.

    With no `path` it acts where the process's own git would. Each call reads the configuration
    afresh, and raises `Failure` if it cannot do what was asked.
    """
