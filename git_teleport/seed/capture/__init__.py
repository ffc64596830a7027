"""Taking a snapshot of a checkout: what changed, what may leave, and its trees."""
