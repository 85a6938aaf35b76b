"""Naming what looks like a picture or a video but was not used, with the reason."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from darkloom.datasets.note_groups import group_notes
from darkloom.errors import FileError, Note
from darkloom.grouping import grouped
from darkloom.vision.finding import LABEL_SUFFIXES, LeftOut, is_picture
from darkloom.vision.generated import start_of
from darkloom.vision.video import is_video
from darkloom.wording import agreeing, counted, some_of

_UNREAD_PICTURES = {
    "a camera RAW": ".3fr .arw .cr2 .cr3 .crw .dng .erf .gpr .iiq .k25 .kdc .mef .mos .mrw .nef "
    ".nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f",
    "an image editor’s": ".afphoto .kra .ora .pdn .psb .psd .xcf",
    "a vector": ".ai .cdr .emf .eps .ps .svg .svgz .wmf",
    "a document": ".djvu .pdf",
    "a medical": ".dcm .dicom .ima .mha .mhd .nii .nii.gz .nrrd",
    "a microscope": ".czi .dm3 .dm4 .lif .lsm .mrc .mrxs .nd2 .ndpi .oib .scn .svs .vsi",
    "a high dynamic range": ".exr .hdr .pfm",
    "a scientific": ".ecw .fit .fits .fts .nitf .ntf .sid",
    "a rare": ".apng .bpg .dds .dib .dpx .flif .heics .icns .ico .j2c .j2k .jpf .jpx .jxl "
    ".jxr .pam .pcx .pict .qoi .ras .rgb .sgi .wbmp .wdp .xbm .xpm",
}
_PICTURE_KINDS = {s: kind for kind, suffixes in _UNREAD_PICTURES.items() for s in suffixes.split()}
_OTHER_VIDEOS = re.compile(r"\.(braw|cine|crm|csq|r3d|seq|ser)")
_ARCHIVES = (".7z", ".rar", ".tar", ".tar.bz2", ".tar.gz", ".tar.xz", ".tar.zst", ".tgz")
_MAGIC_BYTES = (
    (rb"\xff\xd8\xff", "picture", ".jpg"),
    (rb"\x89PNG\r\n", "picture", ".png"),
    (rb"GIF8[79]a", "picture", ".gif"),
    (rb"BM.{4}\0{4}.{4}[\x0c\x28\x6c\x7c]\0\0\0", "picture", ".bmp"),
    (rb"II[*+]\0|MM\0[*+]", "picture", ".tif"),
    (rb"RIFF.{4}WEBP", "picture", ".webp"),
    (rb"P[56]\s+(#|\d+\s+\d+\s)", "picture", ".pnm"),
    (rb"\0\0\0\x0cjP  ", "picture", ".jp2"),
    (rb".{4}ftypavi[fs]", "picture", ".avif"),
    (rb".{4}ftyp(hei[cxms]|mif1)", "picture", ".heic"),
    (rb".{4}ftyp(?!M4[ABP])", "video", ".mp4"),
    (rb"RIFF.{4}AVI ", "video", ".avi"),
    (rb"\x1a\x45\xdf\xa3", "video", ".mkv"),
    (rb"\0\0\x01\xba", "video", ".mpg"),
    (rb"(G.{187}){3}", "video", ".mts"),
)
_NO_DATA = re.compile(
    r"(read_?me.*|requirements.*|licen[cs]e|copying|copyright|notice|changelog|citation|authors)"
    r"\.(txt|pdf)|favicon\.(ico|svg)",
    re.IGNORECASE,
)
_TOOLS_OWN = re.compile(
    r"\._.*|\.(git|hg|svn|dvc|idea|vscode|venv|env|tox|cache|ipynb_checkpoints|\w+_cache|github"
    r"|thumbnails|@__thumb|Trash.*|Spotlight.*|fseventsd|AppleDouble|picasaoriginals|\w+\.part)"
)
_FOLDERS_TO_PROBE = 100
_REASONS_IN_AN_ERROR = 3


def holds_no_data(file: Path) -> bool:
    """A README, a licence or the like, which nobody expects to be imported."""
    return bool(_NO_DATA.fullmatch(file.name))


def is_camera_raw(file: Path) -> bool:
    """Most are TIFF files that begin with a thumbnail, which must not pass for the picture."""
    return file.suffix.lower() in _UNREAD_PICTURES["a camera RAW"].split()


def why_unused(file: Path) -> str | None:
    """None for a picture or video that we read, and for what looks like nothing of use."""
    name, suffix = file.name.lower(), file.suffix.lower()
    if holds_no_data(file) or is_picture(file) or is_video(file):
        return None
    if os.path.islink(file) and not os.path.exists(file):  # noqa: PTH110, PTH114 - never raise
        return f'is a link to "{file.readlink()}", which is not there. Skipped.'
    if suffix == ".zip" or name.endswith(_ARCHIVES):
        return "is an archive, which is not opened inside a folder. Unpack it first."
    start = start_of(file, 600)
    kind = _PICTURE_KINDS.get(".nii.gz" if name.endswith(".nii.gz") else suffix)
    if kind or start[128:132] == b"DICM":
        kind = kind or "a medical"
        return f"is in {kind} format that is not read. Save it as JPEG, PNG or TIFF."
    if _OTHER_VIDEOS.fullmatch(suffix):
        return "is a video in a format that is not read. Save it as MP4."
    for magic, what, usual in _MAGIC_BYTES:
        if re.match(magic, start, re.DOTALL):
            return f'is a {what}, but its name does not say so. Add "{usual}" to the name.'
    return None


def left_out_notes(folder: Path, left_out: LeftOut) -> Iterator[FileError]:
    for error in left_out.unreadable:
        yield FileError(error.path, f"is a folder that {error.problem} Its files were skipped.")
    for path in left_out.hidden:
        if _TOOLS_OWN.fullmatch(path.name):
            continue
        if os.path.isdir(path) and _holds_data(path):  # noqa: PTH112 - never raises
            yield FileError(path, "is a hidden folder, so its files were skipped. Rename it.")
        elif path.suffix == ".icloud":
            yield FileError(path, "stands for a file that is only in iCloud. Download it first.")
        elif is_picture(path) or is_video(path):
            yield FileError(path, "is hidden, so it was skipped. Take the dot off its name.")
    for what, paths in grouped((what, path) for path, what in left_out.generated.items()).items():
        yield Note(folder, f"also holds {what}. Left out.", files=sorted(paths))


def nothing_to_use(source: Path, problem: str, notes: Sequence[FileError]) -> FileError:
    """With the first few reasons, since there will be no report to give them."""
    groups = group_notes(notes)
    reasons = [_once_for_all(group.notes) for group in groups[:_REASONS_IN_AN_ERROR]]
    if rest := len(groups) - len(reasons):
        reasons.append(f"There {agreeing(rest, 'is', 'are')} {counted(rest, 'more note')}.")
    return FileError(source, " ".join([problem, *reasons]))


def _once_for_all(alike: Sequence[FileError]) -> str:
    first = alike[0]
    others = list(dict.fromkeys(note.path.name for note in alike if note.path != first.path))
    return f"{first} The same goes for {some_of(others)}." if others else str(first)


def _holds_data(folder: Path) -> bool:
    names = (name for _, _, files in islice(os.walk(folder), _FOLDERS_TO_PROBE) for name in files)
    files = (Path(name) for name in names if name[0] != ".")
    is_for_labels = re.search("label|annot", folder.name, re.IGNORECASE)
    suffixes = LABEL_SUFFIXES if is_for_labels else ()
    return any(is_picture(it) or is_video(it) or it.suffix.lower() in suffixes for it in files)
