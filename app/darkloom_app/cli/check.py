"""`darkloom check`."""

from typing import TYPE_CHECKING

from darkloom_app.cli.console import AsJson, ProjectFolder, say, say_json, showing_progress

if TYPE_CHECKING:
    from darkloom.project.health.findings import Finding

LINES_OF_A_KIND = 5


def command(project: ProjectFolder, as_json: AsJson = False) -> None:
    """Look for missing files, duplicates, leaks between splits, bad labels and rare classes."""
    from darkloom.project.health import check
    from darkloom.project.project import Project

    with Project.open(project) as opened, showing_progress() as on_progress:
        findings = check(opened, on_progress)
        named = opened.pictures({id for finding in findings for id in finding.picture_ids})
        paths = {picture.id: str(picture.path) for picture in named}
        classes = {info.id: info.name for info in opened.classes()}
    if as_json:
        say_json({"findings": [_as_json(finding, paths, classes) for finding in findings]})
    else:
        texts = (_as_text(finding, paths) for finding in findings)
        say("\n\n".join(texts) or "Nothing was found to fix.")


def _as_json(finding: "Finding", paths: dict[int, str], classes: dict[int, str]) -> object:
    return {
        "kind": finding.kind,
        "message": finding.sentence,
        "fix": finding.advice,
        "images": [paths[id] for id in finding.picture_ids],
        "groups": [[paths[id] for id in group] for group in finding.groups],
        "classes": [classes[id] for id in finding.class_ids],
    }


def _as_text(finding: "Finding", paths: dict[int, str]) -> str:
    groups = finding.groups or [[id] for id in finding.picture_ids]
    lines = [", ".join(_cut([paths[id] for id in group])) for group in groups]
    return "\n    ".join([f"{finding.sentence}\n  {finding.advice}", *_cut(lines)])


def _cut(items: list[str]) -> list[str]:
    more = len(items) - LINES_OF_A_KIND
    return [*items[:LINES_OF_A_KIND], f"and {more:,} more"] if more > 1 else items
