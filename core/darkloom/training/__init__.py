"""Training as Darknet does it, and with our own recipe."""
