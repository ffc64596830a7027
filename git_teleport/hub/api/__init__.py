"""The HTTP API under /v1. Routes check who is asking and what, and leave the work to hub/."""
