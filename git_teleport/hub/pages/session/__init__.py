"""One session's page: its changes, log and conversation."""
