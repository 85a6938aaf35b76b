import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from darkloom.datasets.duplicates import are_near_duplicates, find_families
from darkloom.datasets.families import join
from darkloom.vision.fingerprints import HASH_BYTES, as_fingerprints, fingerprint
from darkloom.vision.pictures import read_picture


def families_of(pictures):
    return find_families(as_fingerprints([fingerprint(picture) for picture in pictures])).tolist()


def resaved(picture, quality=50):
    data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def test_altered_copies_of_real_photos_are_found_and_no_others(real_data):
    paths = sorted((real_data / "datasets/coco-val50").rglob("*.jpg"))[:20]
    photos = [read_picture(path) for path in paths]
    copies = [
        change(photo)
        for change in (
            resaved,
            lambda p: cv2.resize(p, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA),
            lambda p: cv2.convertScaleAbs(p, alpha=0.8, beta=30),
        )
        for photo in photos
    ]
    assert families_of(photos + copies) == [*range(20)] * 4


def test_a_fixed_cameras_views_of_different_objects_are_not_duplicates():
    bench = cv2.resize(np.random.default_rng(0).integers(90, 160, (6, 8, 3), np.uint8), (640, 480))
    views = [cv2.circle(bench.copy(), (x, 240), 25, (250,) * 3, -1) for x in (100, 300, 500)]
    assert families_of([*views, resaved(views[1])]) == [0, 1, 2, 1]


def test_the_fast_search_finds_the_pairs_that_comparing_all_would():
    random = np.random.default_rng(1)
    originals = random.integers(0, 256, (3000, len(fingerprint(np.zeros((8, 8, 3), np.uint8)))))
    originals = originals.astype(np.uint8)
    twins = originals[:300].copy()
    flips = random.permuted(np.tile(np.arange(8 * HASH_BYTES) < 24, (300, 1)), axis=1)
    twins[:, :HASH_BYTES] ^= np.packbits(flips, axis=1)
    assert are_near_duplicates(originals[:300], twins).all()
    assert find_families(np.vstack([originals, twins])).tolist() == [*range(3000), *range(300)]


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=14))
def test_joining_gives_the_connected_groups(links):
    reach = np.eye(12, dtype=int)
    for a, b in links:
        reach[a, b] = reach[b, a] = 1
    lowest = (np.linalg.matrix_power(reach, 12) > 0).argmax(axis=1)
    assert join(np.arange(12), *np.array(links, np.intp).reshape(-1, 2).T).tolist() == [*lowest]
