"""A package for each kind of model. `runs.task` finds them here by name."""
