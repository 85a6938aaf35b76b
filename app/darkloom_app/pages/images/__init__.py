"""The Images page: every picture of the project, with its status and split."""
