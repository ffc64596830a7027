"""Jobs on a Slurm cluster, whose nodes share nothing with the login node but files."""
