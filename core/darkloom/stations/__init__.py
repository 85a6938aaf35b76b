"""A saved source, model, regions and rules, and what happens when they see something."""
