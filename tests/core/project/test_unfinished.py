import numpy as np

from darkloom.datasets.records import Status
from darkloom.project.edits import SetStatus
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.unfinished import first_unfinished, next_unfinished
from darkloom.vision.pictures import encode_picture


def test_the_search_goes_round_by_name_past_done_and_unreadable_pictures(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    with Project.create(tmp_path / "project") as project:
        for names in (["10", "2"], ["1", "3", "20"]):  # So that ids are not in order of name.
            for name in names:
                picture = encode_picture(np.full((8, 8, 3), int(name), np.uint8), ".png")
                (folder / f"{name}.png").write_bytes(b"" if name == "3" else picture)
            import_source(project, folder)
        ids = {int(picture.path.stem): picture.id for picture in project.pictures()}
        project.apply(SetStatus([ids[2]], Status.DONE))

        for start, before, after in [(1, 20, 10), (2, 1, 10), (10, 1, 20), (20, 10, 1)]:
            assert next_unfinished(project, ids[start]) == ids[after]
            assert next_unfinished(project, ids[start], backwards=True) == ids[before]
        assert first_unfinished(project, np.array([ids[2]] * 300 + [ids[20], ids[1]])) == ids[20]
        project.apply(SetStatus(list(ids.values()), Status.DONE))
        assert next_unfinished(project, ids[1]) is None
