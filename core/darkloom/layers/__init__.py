"""The sections of a cfg: their options, their parameters and the ops they become."""
