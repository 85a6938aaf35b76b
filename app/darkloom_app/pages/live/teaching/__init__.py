"""Feeding frames back into the project, and training on them without leaving Live."""
