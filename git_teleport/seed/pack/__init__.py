"""Writing packs fast: walk only what is new, and copy what git has already compressed."""
