import numpy as np
import pytest

from darkloom.vision.bilinear import between_bars, centre_crop, stretch


def ramps(width, height):
    """Channel 0 is the column and channel 1 the row, which bilinear sampling keeps exactly."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.uint8)


@pytest.mark.parametrize(("width", "height"), [(4, 3), (10, 7), (31, 16)])
def test_stretching_joins_the_corners(width, height):
    found = stretch(ramps(10, 7), width, height) * 255
    assert found.dtype == np.float32
    assert np.allclose(found[0, :, 0], np.arange(width) * 9 / (width - 1), atol=1e-5)
    assert np.allclose(found[:, 0, 1], np.arange(height) * 6 / (height - 1), atol=1e-5)


def test_a_letterbox_is_grey_and_its_odd_row_is_below():
    found = between_bars(stretch(np.ones((2, 8, 3), np.float32), 4, 1), (4, 4))
    assert found[:, 0, 0].tolist() == [0.5, 1, 0.5, 0.5]


def test_the_centre_crop_is_cut_from_the_stretched_picture():
    picture = np.random.default_rng(0).integers(256, size=(20, 33, 3), dtype=np.uint8)
    assert np.allclose(centre_crop(picture, 10, 10), stretch(picture, 16, 10)[:, 3:13], atol=1e-6)
