"""Printing what an import or `detect` changed or passed over."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from darkloom.datasets.note_groups import NoteGroup, files_of, group_notes, pictures_of
from darkloom.errors import FileError
from darkloom.files import write_text
from darkloom_app.cli.console import tell

NOTES_OF_A_KIND = 10
FILES_OF_A_NOTE = 10
KINDS = 30


def tell_notes(notes: Sequence[FileError], full_report: Path | None = None) -> None:
    """A few of each kind, if there is a file to hold them all."""
    groups = group_notes(notes)
    whole = [line for group in groups for line in _lines(group, in_full=True)]
    short = [line for group in groups[:KINDS] for line in _lines(group, in_full=False)]
    for line in short if full_report else whole:
        tell(line)
    if full_report and short != whole:
        text = "".join(f"{line}\n" for line in whole)
        write_text(full_report, text.encode(errors="backslashreplace").decode())
        tell(f"The whole report is in {full_report}.")


def _lines(group: NoteGroup, *, in_full: bool) -> Iterator[str]:
    yield f"{group.extent}:"
    shown = group.notes if in_full else group.notes[:NOTES_OF_A_KIND]
    for note in shown:
        files = files_of(note) if in_full or not pictures_of(note) else ()
        yield f"  {note}"
        yield from (f"    {file}" for file in (files if in_full else files[:FILES_OF_A_NOTE]))
        if not in_full and len(files) > FILES_OF_A_NOTE:
            yield f"    and {len(files) - FILES_OF_A_NOTE:,} more"
    if hidden := len(group.notes) - len(shown):
        yield f"  and {hidden:,} more like these"
