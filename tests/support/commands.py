"""The `darkloom` command, run in this process."""

import json
import sys

from typer.testing import CliRunner

from darkloom_app.cli import app

DARKLOOM = [sys.executable, "-m", "darkloom_app.cli"]
"""For a process of its own."""


def darkloom(*words, status=0, env=None):
    """With a `status` of None, any will do."""
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False, env=env)
    assert status in (None, result.exit_code), result.output
    return result


def answer(*words):
    """What it prints with --json."""
    return json.loads(darkloom(*words, "--json").stdout)


def refusal(*words):
    """What it says of a user's error."""
    return darkloom(*words, status=2).stderr
