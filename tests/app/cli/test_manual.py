"""docs/commands.md is a promise, so it must name exactly what there is."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import darkloom
from darkloom.datasets.formats import EXPORT_FORMATS, IMPORT_FORMATS, PICTURES_ONLY
from darkloom_app.cli import app

MANUAL = (Path(__file__).parents[3] / "docs" / "commands.md").read_text("utf-8")


def test_it_lists_every_command_with_its_options():
    rows = re.findall(r"^\| `darkloom (\w+)(.*)", MANUAL, re.MULTILINE)
    listed = {name: set(re.findall(r"--[\w-]+", row)) for name, row in rows}
    assert listed == {
        name: {
            flag for it in command.params for flag in it.opts + it.secondary_opts if "--" in flag
        }
        for name, command in typer.main.get_command(app).commands.items()
        if not command.hidden
    }


def test_it_lists_every_format():
    rows = re.findall(r"^\| `--format`, to (.*)", MANUAL, re.MULTILINE)
    written, only_read = (set(re.findall(r"`(.*?)`", row)) for row in rows)
    assert written == {*EXPORT_FORMATS}
    assert written | only_read == {*IMPORT_FORMATS, PICTURES_ONLY}


def test_it_lists_every_python_name():
    section = MANUAL.partition("## Python")[2].partition("##")[0]
    listed = set(re.findall(r"^\| `(\w+)", section, re.MULTILINE))
    assert listed - {"classifier", "detector", "net"} == set(darkloom.__all__)


@pytest.mark.parametrize(
    "name",
    [
        "Detector.load",
        "Detector.detect",
        "Classifier.load",
        "Classifier.classify",
        "Network.load",
        "Network.forward",
        "Network.save",
        "Trainer.step",
    ],
)
def test_it_gives_the_arguments_as_they_are(name):
    owner, method = name.split(".")
    parameters = inspect.signature(getattr(getattr(darkloom, owner), method)).parameters.values()
    arguments = ", ".join(str(it.replace(annotation=it.empty)) for it in parameters)
    assert f".{method}({arguments.removeprefix('self, ')})".replace("'", '"') in MANUAL
