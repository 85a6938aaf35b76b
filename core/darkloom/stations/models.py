"""Loading a station's model, so that it answers the same with and without the window."""

from pathlib import Path
from typing import TYPE_CHECKING

from darkloom.errors import DarkloomError
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import classes_of
from darkloom.models.files import is_onnx
from darkloom.progress import OnProgress
from darkloom.runs.folder import Run
from darkloom.runs.loading import load_model

if TYPE_CHECKING:
    from darkloom.project.project import Project


def load_for_station(
    project: "Project | None",
    model: Path,
    weights: Path | None,
    names: Path | None,
    device: str,
    on_progress: OnProgress,
) -> Predictor:
    """A project's own models have the class names and the thresholds that it has given them."""
    if project and not (weights or names):
        from darkloom.project.evaluating import load_run
        from darkloom.project.onnx_models import load_onnx

        if is_run_of(project, model):
            return load_run(project, Run(model), on_progress, device)
        if is_onnx(model):
            return load_onnx(project, model, on_progress)
    return load_model(model, weights, names, device, on_progress)


def is_run_of(project: "Project", model: Path) -> bool:
    return model.parent == project.runs_folder and model.is_dir()


def require_fit(predictor: Predictor, settings: LiveSettings) -> None:
    """Before a station runs unattended. In the window, a rule shows its own problem."""
    model = classes_of(predictor, settings.classes)
    if settings.regions and not predictor.gives_boxes:
        raise DarkloomError("Lines and zones count objects, and this model gives only a class.")
    if problem := model.problem(model.chosen):
        raise DarkloomError(f"{problem}.")
    for rule in settings.rules:
        if problem := rule.problem(model, settings.regions):
            raise DarkloomError(f"The rule “{rule.name}” cannot be checked. {problem}.")
