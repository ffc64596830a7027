"""Lines of work: which sessions are current, and where a checkout stands with them."""
