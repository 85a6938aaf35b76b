"""The open project as the pages see it, and what looks after it in the background."""
