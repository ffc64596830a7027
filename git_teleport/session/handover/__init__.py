"""Work for another person: `send --for`, and what follows. docs/sharing.md has the rules."""
