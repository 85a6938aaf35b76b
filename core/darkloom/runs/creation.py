"""Freezing a dataset and the user's settings into a new run folder."""

import itertools
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from darkloom.datasets.records import Dataset, Signature, Split
from darkloom.datasets.signatures import SignatureSource, read_signatures
from darkloom.datasets.splits import TooFewLabels
from darkloom.errors import FileError
from darkloom.files import encode_lines, file_errors, write_bytes, write_text
from darkloom.kernels.cores import usable_cores
from darkloom.kernels.devices import gpu_index
from darkloom.layers.architecture import Architecture
from darkloom.models import zoo
from darkloom.models.files import RUN_FORMAT
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.auto_config import (
    BATCHES,
    LADDER,
    USUAL_MODEL,
    AutoConfig,
    choose,
    needs_speed,
    sentence,
)
from darkloom.runs.folder import BACKGROUND, Run
from darkloom.runs.lineage import TrainedOn, class_numbers, run_of, without_leaks
from darkloom.runs.model_spec import ModelSpec, known_classes, model_spec, read_own_cfg
from darkloom.runs.request import MAX_BATCH, Pretrained, RunRequest, Settings, encode_request
from darkloom.runs.untrained import untrained_class_warnings
from darkloom.training.dataset_statistics import DatasetStatistics, taught
from darkloom.training.speed import measure_speed
from darkloom.vision.pixel_range import PixelRanges

Probe: TypeAlias = Callable[[str, int | None, OnProgress], float]
"""Measures the speed of a device with this many threads."""
MOST_CLIPPED = 0.1
"""How far pictures may reach past an end of a learnt pixel range, as a share of it."""


def create_run(
    runs_folder: Path,
    dataset: Dataset,
    settings: Settings,
    on_progress: OnProgress = unwatched,
    class_ids: tuple[int, ...] = (),
    probe: Probe = measure_speed,
    signature_source: SignatureSource = read_signatures,
    notes: tuple[str, ...] = (),
) -> Run:
    """A run that is ready for a worker. After an error, such as `DownloadError`, there is none."""
    pixel_ranges = _pixel_ranges(dataset, settings)
    dataset = _frozen(dataset, pixel_ranges)
    stats = statistics_of(dataset)
    gpu_index(settings.device)  # A wrong name should not leave a failed run.
    if settings.background and not settings.threads:
        settings = replace(settings, threads=max(1, usable_cores() // 2))
    speed = probe(settings.device, settings.threads, on_progress) if needs_speed(settings) else None
    on_progress("Looking at the pictures", 0, 0)
    config, spec = _plan(settings, stats, speed, len(dataset.classes), on_progress)
    on_progress("Preparing the run", 0, 0)
    if settings.improve:
        earlier = Run(Path(settings.improve))
        known = class_numbers(earlier, runs_folder, dataset.classes, class_ids)
    else:
        known = () if settings.weights else known_classes(config.model, dataset.classes)
    cfg, weights = spec.original.resolve(), spec.weights
    signatures = None
    if not settings.background:  # It is never scored.
        dataset, signatures = _with_lineage(dataset, run_of(weights), signature_source, on_progress)
    run = Run(new_run_folder(runs_folder, BACKGROUND if settings.background else "run"))
    request = RunRequest(
        format=RUN_FORMAT,
        created=datetime.now().astimezone(),
        folder=run.folder.as_posix(),
        model_name=config.name,
        pretrained=Pretrained(str(cfg), str(weights.resolve()), known) if weights else None,
        settings=replace(settings, own_cfg=None),  # It is in model.cfg.
        class_ids=class_ids,
        tiling=config.tiling,
        pixel_ranges=pixel_ranges,
        recipe=config.recipe,
        speed=speed,
        expected_pictures=config.pictures,
        sentence=f"{sentence(settings, config, stats)} {config.reasons}",
        notes=(*notes, *untrained_class_warnings(dataset), *spec.notes),
    )
    try:
        fill_run(run, spec.cfg_text, dataset, request, signatures)
    except BaseException:
        shutil.rmtree(run.folder, ignore_errors=True)
        raise
    return run


def _with_lineage(
    dataset: Dataset, parent: Run | None, signature_source: SignatureSource, on_progress: OnProgress
) -> tuple[Dataset, list[Signature]]:
    """Without what `parent` learnt from in val and test, and with all that the run will know."""
    signatures = signature_source([it.path for it in dataset.labelled(Split.TRAIN)], on_progress)
    if parent is None:
        return dataset, signatures
    earlier = TrainedOn(parent, signature_source)
    signatures = list(dict.fromkeys([*earlier.signatures(on_progress), *signatures]))
    return without_leaks(dataset, earlier, on_progress), signatures


def statistics_of(dataset: Dataset) -> DatasetStatistics:
    pictures = dataset.labelled(Split.TRAIN)
    if not any(map(taught, pictures)):
        raise TooFewLabels("No training picture has a box yet. Label some pictures first.")
    return DatasetStatistics.of(pictures, dataset.classes)


def statistics_ahead(dataset: Dataset) -> DatasetStatistics:
    """If no labels are in the train split yet, starting a run will move some there."""
    with suppress(TooFewLabels):
        return statistics_of(dataset)
    pictures = tuple(replace(picture, split=Split.TRAIN) for picture in dataset.pictures)
    return statistics_of(replace(dataset, pictures=pictures))


def _plan(
    settings: Settings,
    stats: DatasetStatistics,
    speed: float | None,
    classes: int,
    on_progress: OnProgress,
) -> tuple[AutoConfig, ModelSpec]:
    """If the model of our choice cannot be downloaded, one that is on this machine will do."""
    own = read_own_cfg(settings.own_cfg) if settings.own_cfg else None
    config = _choose_for_ranks(settings, stats, speed, own)
    try:
        return config, model_spec(settings, config, stats, classes, on_progress)
    except zoo.DownloadError as error:
        at_hand = [name for name in reversed(LADDER) if zoo.is_at_hand(name)]
        if settings.model or settings.weights or own or not at_hand:
            raise
        model = USUAL_MODEL if USUAL_MODEL in at_hand else at_hand[0]
        note = f"{error} {model} takes its place."
    config, spec = _plan(replace(settings, model=model), stats, speed, classes, on_progress)
    return config, spec._replace(notes=(note, *spec.notes))


def _choose_for_ranks(
    settings: Settings, stats: DatasetStatistics, speed: float | None, own: Architecture | None
) -> AutoConfig:
    """`speed` is that of one rank. Each normalises its own pictures, so it needs a few."""
    speed = speed and speed * settings.ranks
    config = choose(settings, stats, speed, own)
    least = min(min(BATCHES.values()) * settings.ranks, MAX_BATCH)
    if settings.batch or config.recipe.batch >= least:
        return config
    return choose(replace(settings, batch=least), stats, speed, own)


def fill_run(
    run: Run,
    cfg_text: str,
    dataset: Dataset,
    request: RunRequest,
    signatures: Sequence[Signature] | None,
) -> None:
    try:
        request_json = encode_request(request)
        dataset_json = msgspec.json.encode(dataset)
    except UnicodeEncodeError as error:
        raise FileError(error.object, "has a name that is not Unicode. Rename it.") from error
    write_text(run.cfg, cfg_text)
    write_bytes(run.names, encode_lines(dataset.classes))
    write_bytes(run.dataset_file, dataset_json)
    if signatures is not None:
        write_bytes(run.signatures_file, msgspec.msgpack.encode(signatures))
    write_bytes(run.request_file, request_json)  # Last, since this file makes the folder a run.


def _pixel_ranges(dataset: Dataset, settings: Settings) -> PixelRanges:
    """The project's, or those of the weights to improve while they still hold its pictures."""
    ours = dataset.pictures[0].pixel_ranges if dataset.pictures else ()
    learnt = Run.open(Path(settings.improve)).request().pixel_ranges if settings.improve else ()
    ranges = {it.sample_type: it for it in learnt}
    for present in ours:
        _, low, high = ranges.setdefault(present.sample_type, present)
        if max(low - present.low, present.high - high) > MOST_CLIPPED * (high - low):
            ranges[present.sample_type] = present
    return tuple(ranges.values())


def _frozen(dataset: Dataset, pixel_ranges: PixelRanges) -> Dataset:
    """The labelled pictures, with paths that mean the same from any working folder."""
    pictures = (
        replace(picture, file=picture.path.absolute().as_posix(), pixel_ranges=pixel_ranges)
        for split in Split
        for picture in dataset.labelled(split)
    )
    return Dataset(dataset.classes, tuple(pictures))


def new_run_folder(runs_folder: Path, kind: str) -> Path:
    with file_errors(runs_folder, "written"):
        runs_folder.mkdir(parents=True, exist_ok=True)
        names = (re.fullmatch(kind + r"-([0-9]{1,9})", path.name) for path in runs_folder.iterdir())
        numbers = itertools.count(max((int(name[1]) for name in names if name), default=0) + 1)
        while True:
            folder = runs_folder.resolve() / f"{kind}-{next(numbers):03}"
            try:
                folder.mkdir()
            except FileExistsError:
                continue  # Another window or command took this number just now.
            return folder
