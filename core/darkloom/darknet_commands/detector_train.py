"""`detector train`."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from darkloom.darknet_commands.arguments import Count, Fraction
from darkloom.darknet_commands.box_batches import RESIZE_PERIOD, BoxBatches, Sizes
from darkloom.darknet_commands.box_labels import read_labelled
from darkloom.darknet_commands.chart import LossChart
from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.detector_map import ValidationSet
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.finder import Finder
from darkloom.darknet_commands.host import Host, say, tell
from darkloom.darknet_commands.loading import as_input, prefetched
from darkloom.darknet_commands.previews import save_previews
from darkloom.darknet_commands.session import Session, StepReport
from darkloom.errors import FileError
from darkloom.inference.detector import require_detector
from darkloom.inference.predictor import names_for
from darkloom.layers.architecture import Architecture
from darkloom.layers.yolo import Yolo
from darkloom.models.network import Network

CHART_PERIOD = 100
_SHORTEST_MAP_PERIOD = 100


def train(
    host: Host,
    data: Path,
    cfg: Path,
    weights: Path | None = None,
    *,
    map: bool = False,
    mAP_epochs: Count = 4,
    thresh: Fraction = 0.25,
    iou_thresh: Fraction = 0.5,
    clear: bool = False,
    save_weights: Count = 0,
    chart: Path | None = None,
    show_imgs: bool = False,
) -> None:
    settings, architecture, faults = DataFile(data), Architecture.read(cfg), Faults(host.ranks)
    net, classes = architecture.net, require_detector(architecture)
    head = [*architecture.heads.values()][-1]
    session = Session(architecture, weights, clear, settings.folder("backup"), host)
    session.require_end()
    graph = LossChart(net.max_batches, net.max_chart_loss, chart)
    checkpoints = _Checkpoints.read(settings, net.max_batches, save_weights)
    listed = faults.existing(settings.pictures("train"))
    pictures = read_labelled(listed, len(head.class_map) or classes, faults)
    scoring = None
    if map and session.is_first:
        period = max(mAP_epochs * len(pictures) // net.pictures_an_iteration, _SHORTEST_MAP_PERIOD)
        finder = Finder(session.network, names_for(architecture, settings.names_file(), classes))
        validation = ValidationSet.read(settings, classes, faults)
        scoring = _Scoring(session, finder, validation, period, thresh, iou_thresh)
    if "cutmix" in net.mixing:
        tell(net.error("cutmix", "cutmix is for classifiers, so it is ignored."))
    say(f"{session.base}\n{checkpoints}\n{session.settings}")
    if head.random and not architecture.resizable:
        tell(head.error("random", "this network has one input size, so the size does not vary."))
    sizes = Sizes(net, head.random * architecture.resizable, session.start)
    batches = BoxBatches(pictures, head, sizes, faults)
    loaded = prefetched(starmap(batches.jobs, session.batches()), session.network.store.device)
    with session.saving_if_interrupted("_last.weights"):
        for iteration, samples in zip(session.iterations(), loaded, strict=True):
            done = session.trainer.iteration - session.start
            if sizes.random and done % RESIZE_PERIOD < host.ranks.count:
                height, width, *_ = samples[0].pixels.shape
                say(f"Resizing, random_coef = {sizes.factor:.2f} \n\n {width} x {height} ")
            if show_imgs and not done and session.is_first:
                save_previews(samples, iteration)
            step = session.step(as_input(samples), [sample.truth for sample in samples])
            if not session.is_first:
                continue
            _tell_heads(session, max(len(samples) // session.trainer.subdivisions, 1))
            _say_step(iteration, step, iteration * net.pictures_an_iteration, scoring)
            graph.add_loss(iteration, step.average)
            checkpoints.save_if_due(session, iteration)
            is_scored = scoring is not None and scoring.score_if_due(iteration, graph)
            if is_scored or session.is_due(CHART_PERIOD):
                graph.save(session.base)
    if session.is_first:
        session.save("_final.weights")
        graph.save(session.base)


@dataclass(frozen=True)
class _Checkpoints:
    numbered_period: int
    last_period: int

    @classmethod
    def read(cls, data: DataFile, max_batches: int, period: int) -> "_Checkpoints":
        usual = 1000 if max_batches < 10_000 else 10_000
        return cls(period or data.count("saveweights", usual), data.count("savelast", 100))

    def __str__(self) -> str:
        last = f"Last weights (*_last.weights) are stored every {self.last_period} iterations."
        return f"Weights are saved after: {self.numbered_period} iterations. {last}"

    def save_if_due(self, session: Session, iteration: int) -> None:
        if session.is_due(self.numbered_period):
            session.save(f"_{iteration}.weights")
        if session.is_due(self.last_period):
            session.save("_last.weights")
            if session.net.ema_alpha:
                session.keep_earlier("_ema.weights")
            if session.trainer.save_average(averaged := session.checkpoint("_ema.weights")):
                say(f" EMA weights are saved to the file: {averaged} ")


class _Scoring:
    """The `-map` flag."""

    def __init__(
        self,
        session: Session,
        finder: Finder,
        validation: ValidationSet,
        period: int,
        threshold: float,
        least_iou: float,
    ) -> None:
        self._session, self._finder, self._validation = session, finder, validation
        self._period, self._threshold, self._least_iou = period, threshold, least_iou
        self._name = f"mAP@{least_iou:.2f}"
        self._due = max(session.start + period, session.net.burn_in)
        self._last: float | None = None
        self._best = self._earlier_best() if session.start else 0.0

    def status(self) -> str:
        text = f"\n (next mAP calculation at {self._due} iterations) "
        if self._last is not None:
            text += f"\n Last accuracy {self._name} = {self._last * 100:.2f} %, "
            text += f"best = {self._best * 100:.2f} % "
        return text

    def score_if_due(self, iteration: int, graph: LossChart) -> bool:
        if iteration < min(self._due, self._session.net.max_batches):
            return False
        self._due = iteration + self._period
        self._last = self._validation.report(self._finder, self._threshold, self._least_iou)
        say(f"\n mean_average_precision ({self._name}) = {self._last:f} ")
        if self._last >= self._best:
            self._best = self._last
            say("New best mAP!")
            self._session.save("_best.weights")
        graph.add_score(iteration, self._name, self._last, self._best)
        self._session.restart_clock()
        return True

    def _earlier_best(self) -> float:
        """A training that goes on must not replace its best weights by worse ones."""
        trained, path = self._session.network, self._session.checkpoint("_best.weights")
        with suppress(FileError):
            network = Network(trained.architecture, trained.store.device)
            network.load_weights(path, whole=True)
            say(f"Scoring {path}, which only better weights will replace.")
            finder = Finder(network, self._finder.names)
            return self._validation.report(finder, self._threshold, self._least_iou)
        return 0.0


def _tell_heads(session: Session, pictures: int) -> None:
    """How each [yolo] did on the pictures of the last subdivision."""
    for index, (iou, count, *sums) in session.trainer.reports.items():
        head = session.network.architecture.layers[index]
        assert isinstance(head, Yolo)
        kind = head.iou_loss if head.iou_loss in ("mse", "giou") else "iou"
        classes, boxes = (loss / pictures for loss in sums)
        tell(
            f"v3 ({kind} loss, Normalizer: (iou: {head.iou_normalizer:.2f}, "
            f"obj: {head.obj_normalizer:.2f}, cls: {head.cls_normalizer:.2f}) "
            f"Region {index} Avg (IOU: {iou:f}), count: {max(count, 1)}, "
            f"class_loss = {classes:f}, iou_loss = {boxes:f}, total_loss = {classes + boxes:f} "
        )


def _say_step(iteration: int, step: StepReport, seen: int, scoring: _Scoring | None) -> None:
    say(f"Loaded: {step.waited:f} seconds{scoring.status() if scoring else ''}")
    say(
        f"\n {iteration}: {step.loss:f}, {step.average:f} avg loss, {step.rate:f} rate, "
        f"{step.seconds:f} seconds, {seen} images, {step.hours_left:f} hours left"
    )
