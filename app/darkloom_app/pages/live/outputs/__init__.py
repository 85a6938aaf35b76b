"""Setting up a station’s outputs, and the machines that it contacts."""
