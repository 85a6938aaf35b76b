"""`darkloom import`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom.errors import DarkloomError, FileError
from darkloom_app.cli.console import Encoding, offering_encoding, say, showing_progress

ONLY_PICTURES = "To import only the pictures, add --format folder."


def command(
    project: Annotated[Path, typer.Argument(help="The project's folder. It is made if new.")],
    source: Annotated[
        Path,
        typer.Argument(help="A folder or zip of pictures and labels, a label file or a video."),
    ],
    format: Annotated[
        str | None,
        typer.Option(
            help="darknet, yolo, voc, coco, cvat, labelme, createml, label-studio, via, keras, "
            "csv, dota, masks, classes for a folder for each class, or folder for pictures only. "
            "Default: detected."
        ),
    ] = None,
    encoding: Encoding = None,
    fps: Annotated[float, typer.Option(help="For a video: frames to take each second.")] = 1.0,
    keep_blurred: Annotated[
        bool, typer.Option("--keep-blurred", help="For a video: take blurred frames too.")
    ] = False,
    keep_similar: Annotated[
        bool, typer.Option("--keep-similar", help="For a video: take near-identical frames too.")
    ] = False,
) -> None:
    """Add pictures and their labels to a project. The pictures stay where they are."""
    from darkloom.datasets.formats.unread import UnreadLabels
    from darkloom.datasets.records import LabelKind, Status
    from darkloom.project.importing import import_source
    from darkloom.project.label_kinds import WrongLabelKind
    from darkloom.project.library import open_or_create
    from darkloom.project.sidecars import update_sidecars
    from darkloom.vision.frame_picking import Picking
    from darkloom_app.cli.notes import tell_notes

    picking = Picking(fps, not keep_blurred, not keep_similar)
    try:
        with (
            offering_encoding(),
            open_or_create(project) as opened,
            showing_progress() as on_progress,
        ):
            report = import_source(opened, source, format, on_progress, picking, encoding=encoding)
    except WrongLabelKind as refusal:
        raise DarkloomError(f"{refusal} {ONLY_PICTURES}") from refusal
    except UnreadLabels as unread:
        advice = ONLY_PICTURES + _about_class_folders(source, encoding, "again")
        raise FileError(unread.path, f"{unread.problem} {advice}") from unread
    with opened:
        beside = update_sidecars(opened)
        notes = [*report.notes, *beside.conflicts, *beside.problems]
        tell_notes(notes, opened.folder / "import-notes.txt")
        summary = opened.summary()
    splits = ", ".join(f"{n:,} {split}" for split, n in summary.splits.items())
    is_settled = format or report.boxes or report.suggestions or report.outlines
    where = "into a new project" if summary.statuses[Status.DONE] else "again"
    may_be_classes = not is_settled and summary.label_kind != LabelKind.CLASSES
    advice = _about_class_folders(source, encoding, where) if may_be_classes else ""
    say(f"{report.sentence} The splits are now {splits}.{advice}")


def _about_class_folders(source: Path, encoding: str | None, where: str) -> str:
    from darkloom.datasets.formats.class_folders import class_folders
    from darkloom.wording import quoted

    if not (names := list(class_folders(source, encoding=encoding))):
        return ""
    return (
        f"\nIf its folders {quoted(names, 3)} are classes, and you want a model that tells which "
        f"a picture shows, import it {where} with --format classes."
    )
