"""The Results page: how good a run is."""
