"""Taking what a job changed into the repository that it came from."""
