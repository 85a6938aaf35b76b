"""`darkloom doctor`."""

from dataclasses import asdict
from textwrap import indent

from darkloom_app.cli.console import AsJson, say, say_json, tell

_TOPIC_WIDTH, _STATUS_WIDTH = 11, 9


def command(as_json: AsJson = False) -> None:
    """Check the devices, libraries, cameras and folders, and say what to fix."""
    from darkloom.wording import counted
    from darkloom_app.cli.checkup import examine

    findings = []
    for it in examine(lambda activity, *_: tell(f"{activity}. It can take a few minutes.")):
        findings.append(it)
        if not as_json:
            say(f"{it.topic:{_TOPIC_WIDTH}}{it.status:{_STATUS_WIDTH}}{it.text}")
        if it.fix and not as_json:
            say(indent(it.fix, " " * (_TOPIC_WIDTH + _STATUS_WIDTH)))
    problems = sum(it.status == "problem" for it in findings)
    if as_json:
        say_json({"problems": problems, "findings": [asdict(it) for it in findings]})
    else:
        say(f"\n{counted(problems, 'problem')} to fix." if problems else "\nNothing needs fixing.")
