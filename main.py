"""Starts Darkloom from a checkout. Takes the same arguments as the `darkloom` command."""

from darkloom_app.cli import main

if __name__ == "__main__":
    main()
