"""`darkloom evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from darkloom.wording import counted
from darkloom_app.cli.console import (
    AsJson,
    DeviceName,
    say,
    say_json,
    say_table,
    showing_progress,
    tell,
)

if TYPE_CHECKING:
    from darkloom.evaluation.mistakes import Mistake
    from darkloom.evaluation.review import Review
    from darkloom.evaluation.scores import Scores

LISTED = 10
VAL_FLATTERS = (
    "No test picture is labelled, so this is val, which chose the weights and the threshold. "
    "It flatters a little."
)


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
    threshold: Annotated[
        float | None,
        typer.Option(help="Count detections from this score up.  [default: the run's own]"),
    ] = None,
    device: DeviceName = "auto",
    as_json: AsJson = False,
) -> None:
    """Score a run's best weights against a project's labels, and list its mistakes."""
    from darkloom.datasets.records import Split
    from darkloom.errors import DarkloomError
    from darkloom.project.evaluating import Evaluator
    from darkloom.project.project import Project
    from darkloom.project.training import newest_trained_run
    from darkloom.runs.folder import Run

    if threshold is not None and not 0.01 <= threshold <= 1:
        raise DarkloomError(f"The threshold must be from 0.01 to 1, not {threshold}.")
    with Project.open(project) as opened, showing_progress() as on_progress:
        if run is None:
            chosen = newest_trained_run(opened)
        else:
            chosen = Run.open(run if run.exists() or run.parent.parts else opened.runs_folder / run)
        has_no_test = split is None and not opened.summary().labelled.get(Split.TEST)
        split = split or ("val" if has_no_test else "test")
        evaluation = Evaluator(opened, chosen, device).evaluate(Split(split), on_progress)
    review = evaluation.review.noting([VAL_FLATTERS] if has_no_test else [])
    review = review.at(threshold) if threshold else review
    for warning in review.scores.warnings:
        tell(warning)
    if as_json:
        say_json(_as_json(review) | {"run": str(chosen.folder), "split": split})
    else:
        pictures = counted(review.scores.pictures, "picture")
        say(f"{chosen.title()} on the {split} split ({pictures})\n")
        _say_scores(review.scores)
        _say_mistakes(review)


def _as_json(review: "Review") -> dict[str, object]:
    """Spelt out, since these keys are a promise and the fields of our records are not."""
    from darkloom.evaluation.mistakes import Mistake

    scores, ranking = review.scores, review.scorer.ranking
    classes: list[dict[str, object]] = [
        {"name": one.name} | {it.key: it.value for it in one.metrics} for one in scores.classes
    ]
    for entry, one in zip(classes, ranking.classes if ranking else (), strict=False):
        entry["precisions"] = None if one.precisions is None else one.precisions[0].tolist()
    confusion = [
        {"labelled": review.name_of(labelled), "detected": review.name_of(detected), "count": count}
        for (labelled, detected), count in review.confusion.cells.most_common()
    ]
    return {
        **{it.key: it.value for it in scores.metrics},
        **({"threshold": scores.threshold} if scores.threshold else {}),
        **scores.counts,
        "images": scores.pictures,
        "proposed_labels": scores.proposed_labels,
        "warnings": scores.warnings,
        "classes": classes,
        "confusion": confusion,
        "mistakes": [_mistake_as_json(review, Mistake.of(row)) for row in review.mistakes],
    }


def _mistake_as_json(review: "Review", mistake: "Mistake") -> dict[str, object]:
    label = {"label": review.name_of(mistake.label_class), "xyxy": mistake.label_box}
    found = {"label": review.name_of(mistake.found_class), "xyxy": mistake.found_box}
    return {
        "kind": mistake.kind.name.lower(),
        "source": review.pictures[mistake.picture].file,
        "labelled": label if mistake.label_box else None,
        "detected": found | {"score": mistake.score} if mistake.found_box else None,
        "likely_label_error": mistake.is_suspect,
    }


def _say_scores(scores: "Scores") -> None:
    rows = [(one.name, *(it.text(none="-") for it in one.metrics)) for one in scores.classes]
    say_table(("Class", *(it.heading for it in scores.overall.metrics)), rows)
    proposed = f"{scores.proposed_labels:,} of {scores.found + scores.missed:,}"
    caveat = f" (labels proposed by a model: {proposed})" if scores.proposed_labels else ""
    say("\n" + ", ".join(f"{it.title} {it.text()}" for it in scores.metrics) + caveat)
    say(scores.sentence_with_threshold)


def _say_mistakes(review: "Review") -> None:
    from darkloom.evaluation.mistakes import Mistake, count_kinds

    say("")
    counts = count_kinds(review.mistakes, review.scorer.mistake_kinds)
    say_table(("Mistake", "Count"), [(kind.words, count) for kind, count in counts.items()])
    suspects = review.mistakes[review.mistakes["is_suspect"]]
    if len(suspects):
        shown = f", the first {LISTED} of {len(suspects):,}" if len(suspects) > LISTED else ""
        say(f"\nLikely label errors{shown}:")
    for mistake in map(Mistake.of, suspects[:LISTED]):
        place = ",".join(f"{corner:.0f}" for corner in mistake.place or ())
        file = review.pictures[mistake.picture].file
        say(f"{file} at {place}: {mistake.kind.words}, {review.describe(mistake)}")
