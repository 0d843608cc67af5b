"""Runs a batch's jobs on Slurm, in waves: all that is left goes out at once, packed into the tasks of job arrays."""
