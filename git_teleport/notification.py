"""Running `teleport.notifyCommand`."""

import json
import os
import subprocess

from git_teleport import shapes
from git_teleport.repo.git import unlocated_environment


def notify(command: str, fields: shapes.Json, directory: str) -> None:
    """It gets the `fields` as JSON on its input, and the plain ones as variables."""
    told = {
        f"GIT_TELEPORT_{name.upper()}": (
            value.replace("\0", "") if isinstance(value, str) else json.dumps(value)
        )
        for name, value in fields.items()
        if isinstance(value, str | int)
    }
    subprocess.run(
        command,
        shell=True,
        cwd=directory if os.path.isdir(directory) else "/",
        env=unlocated_environment() | told,
        input=json.dumps(shapes.to_json(fields)).encode() + b"\n",
    )
