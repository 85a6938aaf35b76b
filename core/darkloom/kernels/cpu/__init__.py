"""Tuned CPU kernels: Numba functions on explicit vectors, run as jobs by a pool of threads.

A module here has `@task` functions, which do one part of a job, and binders. A binder takes
the arguments of the portable kernel that it replaces and returns the jobs that do its work,
or None if it does not cover these arguments.
"""
