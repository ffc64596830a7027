"""Running a job's processes in a container, while its runner stays outside."""
