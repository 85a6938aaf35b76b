"""Adding a frame that a station saw to its project, with the model's answer to correct."""

from darkloom.datasets.records import LabelKind
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.project.captures import (
    StoredCapture,
    add_frame_with_suggested_class,
    add_frame_with_suggestions,
)
from darkloom.project.project import Project


def add_to_project(
    project: Project, result: FrameResult, settings: LiveSettings, group: str, model: str
) -> StoredCapture:
    """`group` names the video, or the camera and when it was started. Hidden classes come too."""
    place, found = (project, result.frame.pixels, group, result.frame.number), result.prediction
    if project.label_kind == LabelKind.CLASSES:
        return add_frame_with_suggested_class(*place, result.top_classes, model)
    sure = found[:0] if found.xyxy is None else found[found.score >= settings.threshold].traced()
    return add_frame_with_suggestions(*place, sure, model)
