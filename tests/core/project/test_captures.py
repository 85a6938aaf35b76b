from darkloom.datasets.records import Status
from darkloom.project.captures import add_frame, add_frame_with_suggestions
from darkloom.project.project import Project
from support.videos import grey
from support.watching import found, prediction_of


def test_a_models_classes_join_a_project_only_while_no_picture_is_done(tmp_path):
    with Project.create(tmp_path) as project:
        first = add_frame_with_suggestions(
            project, grey(1), "cam", 1, prediction_of([found("dog")] * 2), "m"
        )
        empty = add_frame_with_suggestions(project, grey(2), "cam", 2, prediction_of([]), "m")
        add_frame(project, grey(3), "cam", 3, is_negative=True)
        later = add_frame_with_suggestions(
            project, grey(4), "cam", 4, prediction_of([found("cat")]), "m"
        )
        assert [info.name for info in project.classes()] == ["dog"]
        assert [(it.status, len(project.boxes(it.id))) for it in project.pictures()] == [
            (Status.SUGGESTED, 1),
            (Status.UNLABELLED, 0),
            (Status.DONE, 0),
            (Status.UNLABELLED, 0),
        ]
    assert first.touched.classes and not empty.touched.classes
    assert (first.unknown_classes, later.unknown_classes) == ([], ["cat"])
