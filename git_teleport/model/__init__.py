"""Sessions and their parts, as every store, environment and command sees them."""
