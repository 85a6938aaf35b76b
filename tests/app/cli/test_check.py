import json

from typer.testing import CliRunner

from darkloom_app.cli import app
from support.labels import lay_out, picture_bytes, project_of


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)])


def test_findings_are_printed_as_text_or_json(tmp_path):
    files = {"b.jpg": b"", "c.jpg": picture_bytes("a.jpg")}
    source = lay_out(tmp_path / "[red]in", "a.jpg", files=files)
    project_of(tmp_path / "p", source).close()
    unreadable, copies = json.loads(check(tmp_path / "p", "--json").stdout)["findings"]
    assert (unreadable["kind"], unreadable["images"]) == ("unreadable_files", [f"{source}/b.jpg"])
    assert copies["groups"] == [[f"{source}/a.jpg", f"{source}/c.jpg"]]
    result = check(tmp_path / "p")
    assert result.exit_code == 0
    assert "1 picture is an exact copy" in result.stdout and f"{source}/b.jpg" in result.stdout


def test_a_sound_project_and_a_missing_one(tmp_path):
    project_of(tmp_path / "p", lay_out(tmp_path / "in", "a.jpg")).close()
    assert check(tmp_path / "p").stdout == "Nothing was found to fix.\n"
    assert json.loads(check(tmp_path / "p", "--json").stdout) == {"findings": []}
    assert check(tmp_path / "in").exit_code == 2
