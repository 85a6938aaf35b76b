"""The Live page: a detector watching a camera or a video."""
