"""Move unfinished git work to another machine, or run a job on it there."""

__version__ = "0.1.0"
