"""Lets the window start a worker with its own interpreter, whatever is on the PATH."""

from darkloom_app.cli import main

main()
