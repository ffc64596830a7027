"""The command line: the only code that prints, prompts or exits."""

import gc

gc.set_threshold(100_000)  # importing makes many objects, and no garbage
