"""Coding agents: their transcripts, their command lines, and what they print."""
