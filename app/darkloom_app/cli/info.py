"""`darkloom info`."""

from darkloom_app.cli.console import AsJson, ProjectFolder, say, say_json, say_table, tell


def command(project: ProjectFolder, as_json: AsJson = False) -> None:
    """Count a project's pictures, boxes, classes and splits."""
    from darkloom.datasets.records import LabelKind
    from darkloom.project.project import Project

    with Project.open(project) as opened:
        summary, classes = opened.summary(), opened.classes()
        for folder in opened.missing_folders():
            tell(f"{folder} is gone. Import the folder from where it is now.")
    if as_json:
        counts = {"images": summary.pictures, "boxes": summary.boxes}
        say_json({**counts, "classes": [c.name for c in classes], "splits": summary.splits})
        return
    splits = [(split, count, summary.labelled[split]) for split, count in summary.splits.items()]
    total = ("all", summary.pictures, sum(summary.labelled.values()))
    say_table(("Split", "Pictures", "Done"), [*splits, total])
    say("")
    noun = "Boxes" if summary.label_kind == LabelKind.SHAPES else "Pictures"
    say_table(("Class", noun), [(c.name, c.label_count) for c in classes])
    if summary.unreadable:
        say(f"\nUnreadable pictures, left out of training: {summary.unreadable:,}.")
