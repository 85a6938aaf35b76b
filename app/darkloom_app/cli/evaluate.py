"""`darkloom evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from darkloom_app.cli.console import AsJson, say, say_json, say_table, showing_progress, tell

if TYPE_CHECKING:
    from darkloom.evaluation.scores import Scores


def command(
    project: Annotated[Path, typer.Argument(help="The project's folder.")],
    run: Annotated[
        Path | None,
        typer.Option(
            "--run", metavar="RUN", help="A run's folder, or its name.  [default: the newest]"
        ),
    ] = None,
    split: Annotated[
        Literal["train", "val", "test"] | None,
        typer.Option(
            case_sensitive=False, help="The pictures to score.  [default: test if any, else val]"
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's best weights against a project's labels."""
    from darkloom.datasets.records import Split
    from darkloom.project.project import Project
    from darkloom.project.training import evaluate, newest_trained_run
    from darkloom.runs.folder import Run

    with Project.open(project) as opened, showing_progress() as on_progress:
        if run is None:
            chosen = newest_trained_run(opened)
        else:
            chosen = Run.open(run if run.exists() or run.parent.parts else opened.runs_folder / run)
        split = split or ("test" if opened.summary().labelled.get(Split.TEST) else "val")
        scores = evaluate(opened, chosen, Split(split), on_progress)
    for note in scores.notes:
        tell(note)
    if as_json:
        say_json(_as_json(scores) | {"run": str(chosen.folder), "split": split})
    else:
        say(f"{chosen.name} on the {split} split ({scores.pictures:,} pictures)\n")
        _say_scores(scores)


def _as_json(scores: "Scores") -> dict[str, object]:
    """Spelt out, since these keys are a promise and the fields of `Scores` are not."""
    counts = ("found", "missed", "false_alarms")
    overall = {key: getattr(scores, key) for key in ("map50", "map50_95", "threshold", *counts)}
    classes = [
        {key: getattr(one, key) for key in ("name", "ap50", "ap50_95", *counts)}
        for one in scores.classes
    ]
    return overall | {"images": scores.pictures, "classes": classes}


def _say_scores(scores: "Scores") -> None:
    rows = [
        (one.name, _score(one.ap50), _score(one.ap50_95), one.found, one.missed, one.false_alarms)
        for one in scores.classes
    ]
    say_table(("Class", "AP@0.5", "AP@0.5:0.95", "Found", "Missed", "False alarms"), rows)
    say(f"\nmAP@0.5 {scores.map50:.3f}, mAP@0.5:0.95 {scores.map50_95:.3f}")
    say(f"At a threshold of {scores.threshold}: {scores.sentence}")


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
