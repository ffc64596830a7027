"""Running a command or an agent on a snapshot, and bringing back what it changed."""
