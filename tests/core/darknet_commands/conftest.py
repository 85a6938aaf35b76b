import io
import sys

import pytest

from support.darknet import run_darknet, write_model


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model()


@pytest.fixture
def darknet(capsys, monkeypatch):
    """Runs a command line, and gives its `out` and `err`."""

    def run(command, *more, stdin=b"", **options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        run_darknet(command, *more, **options)
        return capsys.readouterr()

    return run
