"""Darknet's own command line and Python bindings: the same arguments, files and log lines."""
