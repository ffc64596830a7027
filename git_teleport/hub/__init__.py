"""The hub: a store and job queue served over HTTP. It needs the `hub` extra."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())  # only a serving hub keeps a log
