"""Bringing a seed into a checkout: check first, save what will be replaced, then write."""
