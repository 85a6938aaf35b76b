"""The user's own answer to whether a project's pictures may be mirrored."""

from contextlib import suppress
from pathlib import Path

import msgspec

from darkloom.errors import DarkloomError
from darkloom.project.project import Project
from darkloom.project.queries import class_names
from darkloom.project.rows import read_setting, write_setting
from darkloom.runs.folder import Run, list_runs

_SETTING = "mirror"


class _MirrorChoice(msgspec.Struct):
    mirror: bool | None
    classes: set[str]


def read_mirror(project: Project, improve: str | None = None) -> bool | None:
    """None leaves it to each run. A yes says nothing of classes that have come since.

    If the project has never been asked, a no in the run to `improve`, or in its newest, stands.
    """
    with project.database.reading() as session, suppress(msgspec.DecodeError):
        if stored := read_setting(session, _SETTING):
            answer = msgspec.json.decode(stored, type=_MirrorChoice)
            is_stale = answer.mirror and not answer.classes >= set(class_names(session).values())
            return None if is_stale else answer.mirror
    with suppress(DarkloomError):
        for run in [Run(Path(improve))] if improve else list_runs(project.runs_folder)[:1]:
            request = run.request()
            # In the first format, only a user could turn the mirror off.
            is_users = request.format == 1 or request.settings.mirror is False
            if is_users and not request.recipe.augmentation.flip:
                return False
    return None


def write_mirror(project: Project, mirror: bool | None) -> None:
    with project.database.writing() as session:
        answer = _MirrorChoice(mirror, set(class_names(session).values()))
        write_setting(session, _SETTING, msgspec.json.encode(answer).decode())
