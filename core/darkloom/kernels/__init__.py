"""The arithmetic: a portable kernel for everything, and tuned ones for what is hot."""
