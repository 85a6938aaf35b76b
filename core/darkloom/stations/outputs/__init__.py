"""Where a station’s events go. None of them holds up a live source."""
