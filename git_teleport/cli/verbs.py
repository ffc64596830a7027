"""Every verb and its line in `-h`. Each is `command` in cli/teleport/VERB.py or cli/seed/."""

TELEPORT_VERBS = {
    "Move work": {
        "sync": "Exchange all unfinished work with your other machines",
        "status": "Show what is sent, and where there is newer work",
        "send": "Put this checkout's unfinished work in the store",
        "resume": "Continue sent work here",
        "undo": "Put back what the last sync, resume or pull --apply replaced",
        "watch": "Send whenever the work has changed and settled",
    },
    "Look and tidy": {
        "list": "List sessions",
        "show": "Describe a session",
        "diff": "Show a session's changes",
        "share": "Let another user of the hub see a session",
        "rm": "Delete sessions",
        "gc": "Delete old sessions and the files that none needs",
    },
    "Run jobs": {
        "run": "Run a command or a coding agent on a snapshot",
        "rerun": "Repeat a job on the work that it was given",
        "logs": "Print a job's output",
        "attach": "Watch a job until it ends",
        "shell": "Open a shell in a job's checkout",
        "wait": "Wait for jobs and take their results",
        "cancel": "Stop a job",
        "pull": "Take a job's result",
        "cp": "Fetch a file or a folder from a job's checkout",
        "say": "Give an agent its next turn",
        "inbox": "Print the results that you have not seen",
        "schedule": "Run jobs at set times",
        "env": "Manage the places where jobs run",
    },
    "Set up": {
        "setup": "Set this machine up for every repository, or join it to another",
        "doctor": "Check that everything works",
        "hook": "Install or remove hooks",
        "key": "Manage the encryption key",
        "login": "Keep a hub's token in the keyring",
        "logout": "Forget a hub's token",
    },
    "Host a hub": {
        "serve": "Start a hub",
        "token": "Manage a hub's tokens",
        "backup": "Back up a hub, or restore one",
        "worker": "Run a hub's jobs on this machine",
    },
}

SEED_VERBS = {
    "Commands": {
        "create": "Write this checkout's state to a seed",
        "restore": "Recreate the work in a seed",
        "show": "Describe a seed",
        "verify": "Check every byte and object of a seed",
        "upload": "Put a seed in the store",
        "download": "Get a seed from the store",
        "clean": "Delete stale refs/seed/* and this repository's caches",
    },
}
