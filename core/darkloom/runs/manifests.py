"""Where a model's manifest is kept: in a run's own records, or in an export's manifest.json."""

from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from darkloom.darknet_files.cfg import SIZE_LIMIT_MB
from darkloom.errors import FileError
from darkloom.files import decode_json, file_errors, read_text, write_bytes
from darkloom.inference.manifest import DEFAULT_THRESHOLD, Manifest
from darkloom.models.files import RUN_CFG, RUN_FORMAT, ModelFiles, read_stamped
from darkloom.runs.folder import Run
from darkloom.runs.task import task_named
from darkloom.runs.threshold import run_threshold

MANIFEST, ONNX_MODEL = "manifest.json", "model.onnx"
_NO_CROP = "# Darkloom: no centre crop."
"""A comment, since some Darknets refuse a key that they do not know."""


class _ManifestFile(Manifest, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """People edit it, and a key that they misspell must not leave the default in its place."""

    format: int
    size: tuple[int, int] | None = None


def stored_manifest(files: ModelFiles, plain: Manifest) -> Manifest:
    """Without the names. A cfg that is not a run's or an export's gets `plain`."""
    if plain.centre_crop and _NO_CROP in read_text(files.cfg, SIZE_LIMIT_MB, errors="replace"):
        plain = replace(plain, centre_crop=False)
    if files.cfg.name != RUN_CFG:
        return plain
    manifest = _of_folder(files.cfg.parent, plain)
    return manifest if has_own_weights(files) else replace(manifest, threshold=DEFAULT_THRESHOLD)


def with_crop_comment(cfg_text: str, manifest: Manifest) -> str:
    """So that a cfg which is copied without its manifest is not given a crop that it never saw."""
    is_assumed = task_named(manifest.task).plain_manifest.centre_crop
    if manifest.centre_crop or not is_assumed or _NO_CROP in cfg_text:
        return cfg_text
    return f"{cfg_text}\n{_NO_CROP} Its weights learnt from whole pictures, stretched to fit.\n"


def has_own_weights(files: ModelFiles) -> bool:
    """Weights from elsewhere have scores of another scale, and learnt from other pictures."""
    return files.weights.parent.resolve() == files.cfg.parent.resolve()


def write_manifest(folder: Path, manifest: Manifest, size: tuple[int, int]) -> None:
    """Without the names, which are in the list beside it. `size` saves others parsing the cfg."""
    fields = {"format": RUN_FORMAT, **asdict(manifest), "size": size}
    del fields["names"]
    write_bytes(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(fields)))


def _of_folder(folder: Path, plain: Manifest) -> Manifest:
    if (folder / MANIFEST).is_file():
        stored = _read(folder / MANIFEST, _ManifestFile)
        return msgspec.convert(stored, Manifest, from_attributes=True)
    run = Run(folder)
    # A request has the manifest's task, tiling and pixel ranges, under the same names.
    manifest = _read(run.request_file, Manifest) if run.request_file.is_file() else plain
    if run.events_file.is_file() or run.dataset_file.is_file():
        return replace(manifest, threshold=run_threshold(run))
    return replace(manifest, threshold=_threshold_of_first_export(folder / ONNX_MODEL))


def _read(path: Path, kind: type[Manifest]) -> Manifest:
    return decode_json(path, read_stamped(path), kind)


def _threshold_of_first_export(path: Path) -> float:
    """An export of format 1 has it only in the metadata of its ONNX model."""
    if not path.is_file():
        return DEFAULT_THRESHOLD
    import onnx
    from google.protobuf.message import DecodeError

    try:
        with file_errors(path, "read"):
            model = onnx.load_model(path, load_external_data=False)
    except DecodeError as error:
        problem = "is damaged, and held the model's threshold. Export it again."
        raise FileError(path, problem) from error
    ours = model.metadata_props if model.producer_name == "Darkloom" else ()
    return next((float(it.value) for it in ours if it.key == "threshold"), DEFAULT_THRESHOLD)
