"""The Images page: the project's pictures, objects, charts and health."""
