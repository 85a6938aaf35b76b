"""`darkloom export`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom_app.cli.console import ProjectFolder, say, showing_progress, tell


def command(
    project: ProjectFolder,
    out: Annotated[Path, typer.Argument(help="A folder that is new or empty.")],
    format: Annotated[
        str,
        typer.Option(
            help="darknet, yolo, voc, createml or csv for boxes; coco, cvat, labelme, "
            "label-studio, via, yolo-seg, yolo-obb, dota or masks for outlines too; "
            "or classes for a folder for each class."
        ),
    ],
) -> None:
    """Write a project's pictures, labels and splits for another tool."""
    from darkloom.datasets.records import LabelKind
    from darkloom.project.exporting import export_project
    from darkloom.project.project import Project

    with Project.open(project) as opened, showing_progress() as on_progress:
        report = export_project(opened, out, format, on_progress)
        noun = "Boxes" if opened.label_kind == LabelKind.SHAPES else "Labelled"
    for note in report.notes:
        tell(note)
    say(f"Exported to {out}. Pictures: {report.pictures:,}. {noun}: {report.labels:,}.")
