"""The Live page: a station watching a camera or a video."""
