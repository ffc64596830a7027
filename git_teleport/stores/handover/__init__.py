"""Sessions for other people: each under a key of its own, and apart from everyone's lines."""
