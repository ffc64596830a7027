"""Putting results into words: receipts, tables and progress."""
