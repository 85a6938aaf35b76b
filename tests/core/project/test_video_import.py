from itertools import pairwise

import cv2
import numpy as np
import pytest

from darkloom.errors import Cancelled, DarkloomError, FileError
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.vision.frame_picking import Picking
from darkloom.vision.pictures import read_picture
from support.videos import write_video

ALL = {"skip_blurred": False, "skip_similar": False}


def scene(seed):
    tiles = np.random.default_rng(seed).integers(0, 255, (6, 8, 3), np.uint8)
    return cv2.resize(tiles, (160, 120), interpolation=cv2.INTER_NEAREST)


def shaken(picture):
    return cv2.blur(picture, (15, 1))


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "p") as project:
        yield project


def add(project, frames, name="clip.avi", **picking):
    """At ten frames a second. Returns the report, and the frame numbers in the project."""
    video = write_video(project.folder.parent / name, frames, fps=10)
    report = import_source(project, video, picking=Picking(**picking))
    return report, [picture.frame_number for picture in project.pictures()]


@pytest.mark.parametrize(
    ("per_second", "numbers"),
    [(1, [0, 10, 20]), (0.5, [0, 20]), (4, [0, 3, 5, 8, 10, 13, 15, 18, 20]), (99, [*range(21)])],
)
def test_frames_are_taken_at_the_chosen_rate(project, per_second, numbers):
    frames = [scene(n) for n in range(21)]
    assert add(project, frames, "사진 [1].avi", per_second=per_second, **ALL)[1] == numbers
    for picture in project.pictures():
        assert cv2.absdiff(read_picture(picture.path), frames[picture.frame_number]).mean() < 12


def test_the_sharpest_of_each_second_is_taken_and_a_wholly_blurred_second_is_skipped(project):
    is_sharp = [n != 0 and not 20 <= n < 30 and (n == 34 or n < 30) for n in range(40)]
    frames = [
        scene(n // 10) if sharp else shaken(scene(n // 10)) for n, sharp in enumerate(is_sharp)
    ]
    report, numbers = add(project, frames)
    assert [n // 10 for n in numbers] == [0, 1, 3]
    assert all(is_sharp[n] for n in numbers)
    assert report.sentence == "Added 3 pictures. Frames skipped: 1 blurred."


def test_a_still_scene_gives_one_picture_until_even_a_small_object_comes(project):
    noise = np.random.default_rng(0).normal(0, 3, (50, 120, 160, 3))
    frames = list((scene(0) // 2 + noise).clip(0, 255).astype(np.uint8))
    for frame in frames[30:]:
        frame[60:66, 80:86] = 255
    assert add(project, frames, skip_blurred=False)[1] == [0, 30]


def test_neighbours_share_a_split_and_importing_again_adds_only_what_is_new(project):
    frames = [scene(n) for n in range(100)]
    add(project, frames, per_second=5, **ALL)
    splits = [picture.split for picture in project.pictures()]
    assert [splits.count(split) for split in ("train", "val", "test")] == [40, 5, 5]
    assert sum(a != b for a, b in pairwise(splits)) <= 4
    assert add(project, frames, "renamed.avi", per_second=5, **ALL)[0].pictures == 0
    assert add(project, frames, per_second=10, **ALL)[0].pictures == 50
    assert [picture.split for picture in project.pictures()] == [s for s in splits for _ in "ab"]


def test_a_video_that_is_cut_short_gives_its_good_frames_and_a_note(tmp_path, project):
    video = write_video(tmp_path / "cut.avi", [scene(n) for n in range(60)], fps=10)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    report = import_source(project, video)
    assert report.pictures in (2, 3)
    assert "cut short" in report.notes[0].problem


def test_a_failed_or_cancelled_video_leaves_nothing(tmp_path, project):
    def cancel(activity, done, total):
        if activity == "Storing":
            raise Cancelled

    (tmp_path / "words.mp4").write_text("not a video")
    with pytest.raises(FileError, match=r"words\.mp4: is not a video"):
        import_source(project, tmp_path / "words.mp4")
    with pytest.raises(Cancelled):
        import_source(project, write_video(tmp_path / "a.avi", [scene(0)]), None, cancel)
    assert (project.pictures(), project.media_folder.exists()) == ([], False)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_senseless_rate_is_refused(rate):
    with pytest.raises(DarkloomError, match="more than 0"):
        Picking(rate)


def test_a_frame_that_was_stored_as_black_is_kept_and_the_true_one_joins_it(project):
    add(project, frames := [scene(n) for n in range(11)], **ALL)
    black, paler = (picture.path for picture in project.pictures())
    cv2.imwrite(str(black), np.zeros_like(frames[0]))
    cv2.imwrite(str(paler), cv2.resize(frames[10] // 2 + 90, (120, 120)))
    assert sorted(add(project, frames, **ALL)[1]) == [0, 0, 10]
    (new,) = {picture.path for picture in project.pictures()} - {black, paler}
    assert cv2.absdiff(read_picture(new), frames[0]).mean() < 12
    assert not read_picture(black).any()
