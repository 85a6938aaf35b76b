from support.commands import answer, darkloom, refusal
from support.labels import lay_out, picture_bytes, project_of


def test_findings_are_printed_as_text_or_json(tmp_path):
    files = {"b.jpg": b"", "c.jpg": picture_bytes("a.jpg")}
    source = lay_out(tmp_path / "[red]in", "a.jpg", files=files)
    project_of(tmp_path / "p", source).close()
    unreadable, copies = answer("check", tmp_path / "p")["findings"]
    assert (unreadable["kind"], unreadable["images"]) == ("unreadable_files", [f"{source}/b.jpg"])
    assert copies["groups"] == [[f"{source}/a.jpg", f"{source}/c.jpg"]]
    result = darkloom("check", tmp_path / "p")
    assert "1 picture is an exact copy" in result.stdout and f"{source}/b.jpg" in result.stdout


def test_a_sound_project_and_a_missing_one(tmp_path):
    project_of(tmp_path / "p", lay_out(tmp_path / "in", "a.jpg")).close()
    assert darkloom("check", tmp_path / "p").stdout == "Nothing was found to fix.\n"
    assert answer("check", tmp_path / "p") == {"findings": []}
    assert "is not a project" in refusal("check", tmp_path / "in")
