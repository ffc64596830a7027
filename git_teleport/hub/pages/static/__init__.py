"""The style sheet and the script. A package, so that they are installed with it."""
