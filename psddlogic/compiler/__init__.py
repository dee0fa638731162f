"""Compilation through PySDD, which runs in a child process and nowhere else."""
