"""`cp`: fetching files from a job's checkout, or from its result."""
