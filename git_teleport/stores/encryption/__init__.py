"""One layer that encrypts and authenticates everything on its way into any store."""
