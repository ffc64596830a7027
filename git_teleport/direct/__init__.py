"""Moving work straight between two checkouts over ssh, with no store.

One end gives and the other takes, and each runs the same code whichever of them is the host.
"""
