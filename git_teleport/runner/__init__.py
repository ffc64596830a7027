"""The far end of a job. It needs git and the standard library, and no store."""
