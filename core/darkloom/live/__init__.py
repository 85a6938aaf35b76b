"""From the frames of a video to tracks, counts, verdicts and recordings."""
