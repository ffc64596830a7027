"""A hub's schedules: what users do with them, and firing them. jobs/schedules has the rules."""
