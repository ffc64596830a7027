"""Encrypted sessions under hidden refs of any git remote."""
