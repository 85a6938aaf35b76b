"""From the frames of a video to tracks, counts and recordings."""
