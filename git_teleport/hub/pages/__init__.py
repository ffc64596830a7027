"""The web pages. Everything is rendered here, escaped, and the one script only places it."""
