import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom.datasets.duplicates import are_near_duplicates, find_clusters
from darkloom.datasets.union_find import join
from darkloom.vision.fingerprints import as_fingerprints, read_fingerprint, turned
from darkloom.vision.pictures import read_picture
from support.photos import encoded, sketched


@pytest.fixture
def clusters_of(tmp_path):
    def fingerprint(picture):
        (tmp_path / "a.bmp").write_bytes(encoded(picture, ".bmp"))
        return read_fingerprint(tmp_path / "a.bmp")

    return lambda pictures: find_clusters(as_fingerprints(map(fingerprint, pictures))).tolist()


def resaved(picture, quality=50):
    data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def test_altered_copies_of_real_photos_are_found_and_no_others(real_data, clusters_of):
    paths = sorted((real_data / "datasets/coco-val50").rglob("*.jpg"))[:20]
    photos = [read_picture(path) for path in paths]
    copies = [
        change(photo)
        for change in (
            resaved,
            lambda p: cv2.resize(p, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA),
            lambda p: cv2.convertScaleAbs(p, alpha=0.8, beta=30),
            lambda p: resaved(np.rot90(p[::-1])),
        )
        for photo in photos
    ]
    assert clusters_of(photos + copies) == [*range(20)] * 5


def test_a_fixed_cameras_views_of_different_objects_are_not_duplicates(clusters_of):
    bench = cv2.resize(np.random.default_rng(0).integers(90, 160, (6, 8, 3), np.uint8), (640, 480))
    views = [cv2.circle(bench.copy(), (x, 240), 25, (250,) * 3, -1) for x in (100, 300, 500)]
    assert clusters_of([*views, resaved(views[1])]) == [0, 1, 2, 1]


def test_the_fast_search_finds_the_pairs_that_comparing_all_would():
    random = np.random.default_rng(1)
    originals = random.integers(20, 236, (3000, 32, 32))
    noisy = originals[:300] + random.integers(-12, 13, (300, 32, 32))
    every = sketched([*originals, *(turned(it, n % 8) for n, it in enumerate(noisy))])
    assert all(are_near_duplicates(every[[n, 3000 + n]]) for n in range(300))
    assert find_clusters(every).tolist() == [*range(3000), *range(300)]


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=14))
def test_joining_gives_the_connected_groups(links):
    reach = np.eye(12, dtype=int)
    for a, b in links:
        reach[a, b] = reach[b, a] = 1
    lowest = (np.linalg.matrix_power(reach, 12) > 0).argmax(axis=1)
    assert join(np.arange(12), *np.array(links, np.intp).reshape(-1, 2).T).tolist() == [*lowest]
