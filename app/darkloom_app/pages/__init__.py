"""The welcome screen and the five pages of an open project."""
