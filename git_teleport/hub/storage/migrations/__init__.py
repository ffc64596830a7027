"""Alembic's scripts. `database.Database` runs them when a hub is opened."""
