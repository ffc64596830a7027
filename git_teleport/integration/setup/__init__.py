"""Setting a machine up: `decisions` finds out what to do and changes nothing; `setup` does it."""
