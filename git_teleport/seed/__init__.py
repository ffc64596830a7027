"""Snapshots of a checkout, and the bundles that carry them."""
