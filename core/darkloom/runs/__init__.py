"""The run folder, which is the whole channel between a front end and the worker process."""
