"""`darkloom evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from darkloom.wording import counted
from darkloom_app.cli.console import (
    AsJson,
    DeviceName,
    ProjectFolder,
    say,
    say_json,
    say_table,
    showing_progress,
    tell,
)
from darkloom_app.cli.detect import tell_of_device

if TYPE_CHECKING:
    from darkloom.evaluation.mistakes import Mistake
    from darkloom.evaluation.review import Review
    from darkloom.evaluation.scores import Scores
    from darkloom.project.evaluating import Evaluator
    from darkloom.project.onnx_evaluating import OnnxEvaluator
    from darkloom.project.project import Project
    from darkloom.vision.boxes import Box

LISTED = 10
NO_TEST = "No test picture is labelled, so this is val."
VAL_FLATTERS = (
    "No test picture is labelled, so this is val, which chose the weights{}. It flatters a little."
)


class _Model(NamedTuple):
    evaluator: "Evaluator | OnnxEvaluator"
    title: str
    path: Path
    caveat: str = ""


def command(
    project: ProjectFolder,
    run: Annotated[
        Path | None,
        typer.Option(
            "--run",
            metavar="RUN",
            help="A run's folder or its name, or an ONNX file.  [default: the newest run]",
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
    """Score a run or an ONNX file against a project's labels, and list its mistakes."""
    from darkloom.datasets.records import Split
    from darkloom.errors import DarkloomError
    from darkloom.project.project import Project
    from darkloom.runs.task import task_for

    if threshold is not None and not 0.01 <= threshold <= 1:
        raise DarkloomError(f"The threshold must be from 0.01 to 1, not {threshold}.")
    with Project.open(project) as opened, showing_progress() as on_progress:
        model, noun = _model(opened, run, device), task_for(opened.label_kind).noun
        has_no_test = split is None and not opened.summary().labelled.get(Split.TEST)
        split = split or ("val" if has_no_test else "test")
        evaluation = model.evaluator.evaluate(Split(split), on_progress)
    review = evaluation.review
    if model.caveat:
        review = review.noting([model.caveat, *[NO_TEST] * has_no_test])
    elif has_no_test:
        also = " and the threshold" if review.scores.threshold else ""
        review = review.noting([VAL_FLATTERS.format(also)])
    if threshold and review.scores.threshold is None:
        raise DarkloomError(f"A {noun} is scored without a threshold. Leave it out.")
    review = review.at(threshold) if threshold else review
    for warning in review.scores.warnings:
        tell(warning)
    if as_json:
        remedy = evaluation.advice and evaluation.advice.remedy
        say_json(_as_json(review) | {"run": str(model.path), "split": split, "advice": remedy})
    else:
        pictures = counted(review.scores.pictures, "picture")
        say(f"{model.title} on the {split} split ({pictures})\n")
        _say_scores(review.scores)
        if evaluation.advice:
            say(evaluation.advice.sentence)
        _say_mistakes(review)


def _model(project: "Project", given: Path | None, device: str) -> _Model:
    from darkloom.models.files import is_onnx
    from darkloom.project.evaluating import Evaluator
    from darkloom.project.onnx_evaluating import UNKNOWN_TRAINING, OnnxEvaluator
    from darkloom.project.training import newest_trained_run
    from darkloom.runs.folder import Run

    if given is None:
        run = newest_trained_run(project)
    elif is_onnx(given):
        tell_of_device(given, device)
        return _Model(OnnxEvaluator(project, given), given.name, given, UNKNOWN_TRAINING)
    else:
        is_path = given.exists() or given.parent.parts
        run = Run.open(given if is_path else project.runs_folder / given)
    return _Model(Evaluator(project, run, device), run.title(), run.folder)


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
    def side(class_index: int, box: "Box | None", **more: float) -> dict[str, object] | None:
        name = review.name_of(class_index)
        return None if name is None else {"label": name, **({"xyxy": box} if box else {}), **more}

    return {
        "kind": mistake.kind.name.lower(),
        "source": review.pictures[mistake.picture].file,
        "labelled": side(mistake.label_class, mistake.label_box),
        "detected": side(mistake.found_class, mistake.found_box, score=mistake.score),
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
    """Of several kinds, their counts and the likely label errors. Of one kind, the surest."""
    from darkloom.evaluation.mistakes import Mistake, count_kinds

    listed, heading = review.mistakes, "The surest mistakes"
    if len(counts := count_kinds(listed, review.scorer.mistake_kinds)) > 1:
        say("")
        say_table(("Mistake", "Count"), [(review.words_for(it), n) for it, n in counts.items()])
        listed, heading = listed[listed["is_suspect"]], "Likely label errors"
    if len(listed):
        shown = f", the first {LISTED} of {len(listed):,}" if len(listed) > LISTED else ""
        say(f"\n{heading}{shown}:")
    for mistake in map(Mistake.of, listed[:LISTED]):
        file, words = review.pictures[mistake.picture].file, review.describe(mistake)
        if mistake.place:
            place = ",".join(f"{corner:.0f}" for corner in mistake.place)
            say(f"{file} at {place}: {review.words_for(mistake.kind)}, {words}")
        else:
            say(f"{file}: {words}" + " (likely label error)" * mistake.is_suspect)
