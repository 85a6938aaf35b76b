import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from darkloom.errors import FileError
from darkloom.vision.finding import find_pictures
from darkloom.vision.pictures import parse_header, read_picture, read_reduced, resize


def quarters():
    """An RGB picture that every turn and flip changes."""
    colours = np.uint8([[(250, 0, 0), (0, 250, 0)], [(0, 0, 250), (250, 250, 0)]])
    return colours.repeat(32, axis=0).repeat(48, axis=1)


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(tmp_path, suffix, orientation):
    stored = Image.fromarray(quarters())
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    path = tmp_path / f"사진 1{suffix}"
    stored.save(path, exif=stored.getexif())

    assert parse_header(path)[:2] == upright.size
    assert difference(read_picture(path), np.array(upright)[..., ::-1]) < 5


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("L", ".jpg"),
        ("CMYK", ".jpg"),
        ("CMYK", ".tif"),
        ("P", ".png"),
        ("P", ".gif"),
        ("1", ".png"),
        ("LA", ".png"),
        ("RGBA", ".png"),
        ("RGBA", ".bmp"),
        ("L", ".pgm"),
    ],
)
def test_every_colour_model_becomes_bgr(tmp_path, mode, suffix):
    stored = Image.fromarray(quarters()).convert(mode)
    stored.save(tmp_path / f"a{suffix}")
    picture = read_picture(tmp_path / f"a{suffix}")
    assert picture.dtype == np.uint8
    assert picture.flags.c_contiguous
    assert difference(picture, np.array(stored.convert("RGB"))[..., ::-1]) < 3


def test_transparent_parts_are_white(tmp_path):
    Image.fromarray(np.uint8([[(0, 0, 0, 0), (200, 0, 0, 255)]])).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").tolist() == [[[255, 255, 255], [0, 0, 200]]]


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".png", np.uint16), (".tif", np.uint16), (".tif", np.float32)]
)
def test_a_narrow_deep_range_gets_full_contrast_despite_a_hot_pixel(tmp_path, suffix, dtype):
    ramp = np.tile(np.linspace(29_000, 29_600, 256), (64, 1)).astype(dtype)
    ramp[0, 255] = 65_535
    Image.fromarray(ramp).save(tmp_path / f"a{suffix}")
    assert difference(read_picture(tmp_path / f"a{suffix}")[5, :, 0], np.arange(256)) < 1


def test_real_odd_pictures_open_with_contrast_at_their_stated_size(real_data):
    paths = find_pictures(real_data / "odd-images")
    assert len(paths) == 24
    for path in paths:
        picture = read_picture(path)
        assert picture.shape == (*parse_header(path)[1::-1], 3), path
        assert np.ptp(picture) > 150, path


def test_real_exif_pictures_all_show_the_same_view(real_data):
    first, *others = (read_picture(p) for p in find_pictures(real_data / "odd-images/exif"))
    assert max(difference(first, other) for other in others) < 20


def test_a_reduced_picture_is_the_same_view_and_never_too_small(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(quarters()).resize((960, 640)).save(tmp_path / "a.jpg", exif=exif)
    reduced = read_reduced(tmp_path / "a.jpg", 100, 200)
    assert reduced.shape == (240, 160, 3)
    assert difference(reduced, resize(read_picture(tmp_path / "a.jpg"), 160, 240)) < 3


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_an_empty_or_cut_file_is_named(tmp_path, suffix, kept):
    noise = np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)
    data = cv2.imencode(suffix, noise)[1].tobytes()
    (tmp_path / f"b{suffix}").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(FileError, match=rf"b\{suffix}: .*damaged"):
        read_picture(tmp_path / f"b{suffix}")


@pytest.mark.parametrize("read", [read_picture, parse_header])
def test_a_missing_file_is_named(tmp_path, read):
    with pytest.raises(FileError, match=r"gone\.jpg: cannot be read"):
        read(tmp_path / "gone.jpg")


def png_claiming(side, path):
    png = bytearray(cv2.imencode(".png", quarters())[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    path.write_bytes(png)
    return path


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    with pytest.raises(FileError, match="250 megapixels"):
        read_picture(png_claiming(side, tmp_path / "a.png"))


def test_too_many_pixels_bring_no_warning_from_pillow(tmp_path):
    """In a process of its own, since pytest resets the filters of warnings."""
    script = (
        "import sys, pathlib; from darkloom.datasets.scanning import scan_picture;"
        "print(scan_picture(pathlib.Path(sys.argv[1])).problem)"
    )
    command = [sys.executable, "-c", script, png_claiming(16_000, tmp_path / "a.png")]
    child = subprocess.run(command, capture_output=True, text=True)
    assert ("250 megapixels" in child.stdout, child.stderr) == (True, "")


@pytest.mark.parametrize("size", [(1203, 901), (1280, 720), (1204, 70)])
def test_shrinking_averages_fine_stripes_and_keeps_places(size):
    stripes = np.zeros((*size[::-1], 3), np.uint8)
    stripes[:, ::3] = 255
    assert np.abs(resize(stripes, 100, 70).astype(int) - 85).max() < 15
    large = cv2.resize(quarters(), size, interpolation=cv2.INTER_NEAREST)
    assert difference(resize(large, 96, 64), quarters()) < 2


def test_pictures_are_found_in_natural_order(tmp_path):
    wanted = ["a2.JPG", "A10.png", "day 2/x.jpeg", "day 10/x.webp"]
    unwanted = ["a.txt", "._a2.JPG", ".git/b.png", "p/darkloom.db", "p/cache/c.jpg"]
    for name in wanted + unwanted:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day 2/loop").symlink_to(tmp_path)
    assert find_pictures(tmp_path) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize("seed", range(10))
def test_a_jpeg_that_lacks_only_its_end_marker_is_read_whole(tmp_path, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (40 + seed, 50, 3), np.uint8)
    cv2.imwrite(path := tmp_path / "a.jpg", pixels)
    whole = read_picture(path)
    path.write_bytes(path.read_bytes().removesuffix(b"\xff\xd9"))
    np.testing.assert_array_equal(read_picture(path), whole)
