import subprocess
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from darkloom.datasets.scanning import scan_picture
from darkloom.errors import FileError
from darkloom.vision.pictures import parse_header, read_picture
from darkloom.vision.pixel_range import PixelRange

RGB = (
    np.uint8([[(250, 0, 0), (0, 250, 0)], [(0, 0, 250), (250, 250, 0)]]).repeat(32, 0).repeat(48, 1)
)
GREY = RGB[..., 0] // 2 + RGB[..., 1] // 4
INFRARED = np.full_like(GREY, 30)
FULL = (PixelRange("uint16", 0, 65_535),)


def assert_shows(path, rgb, ranges=(), within=0.01):
    picture = read_picture(path, ranges)
    assert picture.shape[1::-1] == parse_header(path)[:2] == rgb.shape[1::-1]
    assert np.abs(picture[..., ::-1].astype(int) - np.atleast_3d(rgb)).mean() < within


def save(image, path, **options):
    if path.suffix.lower() == ".heic":
        pillow_heif.from_bytes(image.mode, image.size, image.tobytes()).save(path, **options)
    else:
        image.save(path, **options)
    return path


@pytest.mark.parametrize("suffix", [".HEIC", ".avif"])
@pytest.mark.parametrize("orientation", [1, 2, 5, 6, 8])
def test_phone_pictures_are_read_upright(tmp_path, suffix, orientation):
    stored = Image.fromarray(RGB)
    stored.getexif()[0x0112] = orientation
    exif = stored.getexif().tobytes()
    path = save(stored, tmp_path / f"사진{suffix}", exif=exif, quality=90)
    assert_shows(path, np.array(ImageOps.exif_transpose(stored)), within=5)


@pytest.mark.parametrize("suffix", [".heic", ".avif", ".tga", ".jp2"])
def test_other_formats_are_read_whatever_their_name_and_have_white_for_clear(tmp_path, suffix):
    alpha = np.full_like(GREY, 255)
    alpha[:32] = 0
    path = save(Image.fromarray(np.dstack([RGB, alpha])), tmp_path / f"a{suffix}", quality=95)
    expected = np.where(alpha[..., None], RGB, 255)
    assert_shows(path.rename(tmp_path / "a.jpg"), expected, within=5)


def test_a_ten_bit_heic_is_an_ordinary_photo(tmp_path):
    deep = (RGB.astype(np.uint16) // 2 * 257).tobytes()
    pillow_heif.from_bytes("RGB;16", (96, 64), deep).save(tmp_path / "a.heic", quality=95)
    assert_shows(tmp_path / "a.heic", RGB // 2, within=4)


def test_an_orientation_after_other_metadata_counts(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = save(Image.fromarray(RGB), tmp_path / "a.jpg", exif=exif).read_bytes()
    xmp = b"http://ns.adobe.com/xap/1.0/\0<x/>"
    segment = b"\xff\xe1" + (len(xmp) + 2).to_bytes(2) + xmp
    (tmp_path / "a.jpg").write_bytes(data[:2] + segment + data[2:])
    assert_shows(tmp_path / "a.jpg", np.rot90(RGB, -1), within=5)


RGBN = {"photometric": "rgb", "extrasamples": ["unspecified"]}
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
HALF = np.full_like(GREY, 51)
PALETTE = np.zeros((3, 256), np.uint16)
PALETTE[:, 1] = 65_535, 0, 257 * 9
TIFFS = {
    "infrared": (np.dstack([RGB, INFRARED]), RGBN, RGB),
    "deep infrared": (np.dstack([RGB, INFRARED]).astype(np.uint16) * 257, RGBN, RGB),
    "planes": (np.stack([*RGB.transpose(2, 0, 1), INFRARED]), RGBN | {"planarconfig": 2}, RGB),
    "eight bands": (np.dstack([RGB, *[INFRARED] * 5]), BANDS, RGB),
    "two bands": (np.dstack([GREY, INFRARED]), BANDS | {"extrasamples": [0]}, GREY),
    "alpha": (np.dstack([RGB, HALF]), RGBN | {"extrasamples": [2]}, RGB // 5 + 204),
    "multiplied": (np.dstack([RGB // 5, HALF]), RGBN | {"extrasamples": [1]}, RGB // 5 + 204),
    "white is zero": (255 - GREY, {"photometric": "miniswhite"}, GREY),
    "fax": (GREY < 100, {"photometric": "miniswhite"}, (GREY >= 100) * 255),
    "palette": (GREY // 100, {"colormap": PALETTE}, (GREY // 100)[..., None] * [255, 0, 9]),
    "deep inks": (
        np.dstack([255 - RGB, 0 * GREY]).astype(np.uint16) * 257,
        {"photometric": "separated"},
        RGB,
    ),
    "zstd tiles": (RGB, {"compression": "zstd", "tile": (32, 32), "bigtiff": True}, RGB),
    "lzw": (GREY.astype(np.uint16) * 257, {"compression": "lzw", "byteorder": ">"}, GREY),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_shows_its_colours_and_no_other_band(tmp_path, kind):
    stored, options, expected = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    assert_shows(tmp_path / "a.tif", expected, FULL)


@pytest.mark.parametrize(
    ("dtype", "bits", "opaque"),
    [("float32", 32, 255), ("uint16", 16, 255), ("uint16", 12, 4095), ("uint32", 32, 2**32 - 1)],
)
def test_a_deep_map_is_opaque_where_its_alpha_is_full(tmp_path, dtype, bits, opaque):
    alpha = np.full(GREY.shape, opaque)
    alpha[:8] = 0
    bands = np.dstack([RGB, alpha]).astype(dtype)
    options = {"photometric": "rgb", "extrasamples": [2], "bitspersample": bits}
    tifffile.imwrite(tmp_path / "a.tif", bands, **options)
    ranges = tuple(PixelRange(name, 0, 255) for name in ("uint16", "float32"))
    assert_shows(tmp_path / "a.tif", np.where(alpha[..., None], RGB, 255), ranges)


def test_a_tiff_shows_its_picture_and_not_its_thumbnail(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::8, ::8], subfiletype=1)
        tiff.write(RGB, compression="jpeg")
    assert_shows(tmp_path / "a.tif", RGB, within=5)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "uint32", "float16", "float64"])
def test_the_range_holds_a_small_object_but_no_hot_pixel(tmp_path, dtype):
    frame = np.full((200, 300), 800, dtype)
    frame[50:53, 60:63], frame[9, 9], frame[90, 90] = 2000, 30_000, 0
    tifffile.imwrite(tmp_path / "a.tif", frame)
    scan = scan_picture(tmp_path / "a.tif")
    assert (scan.darkest, scan.brightest) == (800, 2000)
    picture = read_picture(tmp_path / "a.tif", (PixelRange(scan.sample_type, 600, 2000),))
    assert (picture[0, 0, 0], picture[51, 61, 0]) == (36, 255)


@pytest.mark.parametrize("gap", [np.nan, -9999])
def test_the_range_leaves_out_what_a_map_did_not_measure(tmp_path, gap):
    heights = np.float32(GREY) + 1000
    heights[:, :9] = gap
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=[(42113, "s", 0, str(gap))])
    scan = scan_picture(tmp_path / "a.tif")
    assert (scan.darkest, scan.brightest) == (1000, 1000 + int(GREY.max()))


@pytest.mark.parametrize("suffix", [".tif", ".heic", ".avif", ".jp2", ".tga"])
@pytest.mark.parametrize("kept", [0.01, 0.6])
def test_a_cut_file_is_named(tmp_path, suffix, kept):
    noise = np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)
    data = (path := save(Image.fromarray(noise), tmp_path / f"b{suffix}")).read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(FileError, match=rf"b\{suffix}: .*damaged"):
        read_picture(path)


@pytest.mark.parametrize(("side", "bands"), [(16_000, 2), (4_000, 200)])
def test_a_huge_tiff_is_refused_from_its_header(tmp_path, side, bands):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, bands), np.uint8), **BANDS, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(side)
    with pytest.raises(FileError, match="limit of 250 megapixels"):
        read_picture(tmp_path / "a.tif")


def test_ordinary_pictures_need_none_of_the_other_libraries(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), RGB)
    save(Image.fromarray(RGB), tmp_path / "a.heic")
    script = (
        "import sys; sys.modules |= dict.fromkeys(['pillow_heif', 'tifffile', 'imagecodecs'])\n"
        "from pathlib import Path; from darkloom.datasets.scanning import scan_picture\n"
        "print(scan_picture(Path('a.png')).width, scan_picture(Path('a.heic')).problem)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.startswith("96 needs pillow_heif")
