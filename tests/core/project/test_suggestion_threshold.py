"""Boxes that a model reported at its own threshold are all on show, and so are all accepted."""

import pytest

from darkloom.project.browsing import pictures_with_boxes
from darkloom.project.captures import add_frame_with_suggestions
from darkloom.project.project import Project
from darkloom.project.suggestion_threshold import read_threshold
from support.labels import lay_out, project_of
from support.videos import grey
from support.watching import found, prediction_of


def shown(project):
    [(_, boxes)] = pictures_with_boxes(project, [project.pictures()[0].id]).values()
    return sorted(box.score for box in boxes)


@pytest.mark.parametrize(
    ("weakest", "threshold", "scores"),
    [(0.7, 0.5, [0.7, 0.9]), (0.318, 0.31, [0.318, 0.9]), (0.001, 0.5, [0.9])],
)
def test_an_import_shows_its_boxes_unless_nobody_sifted_them(tmp_path, weakest, threshold, scores):
    files = {"classes.txt": "cat", "a.txt": f"0 .2 .2 .2 .2 .9\n0 .7 .7 .2 .2 {weakest}"}
    with project_of(tmp_path / "p", lay_out(tmp_path / "set", "a.jpg", files=files)) as project:
        assert (read_threshold(project.database), shown(project)) == (threshold, scores)


def test_a_saved_frame_shows_the_boxes_that_were_on_view(tmp_path):
    with Project.create(tmp_path) as project:
        add_frame_with_suggestions(
            project, grey(1), "cam", 1, prediction_of([found(score=0.35)]), "m"
        )
        assert shown(project) == [0.35]
