"""The open station: choosing it, keeping its file in step, and running it."""
