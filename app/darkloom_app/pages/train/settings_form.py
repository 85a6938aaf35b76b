"""Every setting of a run that the Train page otherwise chooses by itself."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from darkloom.datasets.records import LabelKind
from darkloom.errors import DarkloomError
from darkloom.models import zoo
from darkloom.runs.auto_config import AutoConfig
from darkloom.runs.planning import models_for
from darkloom.runs.request import Settings, parse_size
from darkloom.runs.task import Task
from darkloom_app.open_project.run_watch import RunView
from darkloom_app.widgets.controls import Button, Choice, Text, Tick
from darkloom_app.widgets.file_dialogs import ask_for_file
from darkloom_app.widgets.layout import STRETCH, row

T = TypeVar("T")

_HINTS = {
    "Weights": "the model's own",
    "Input size": "",
    "Batch": "",
    "Learning rate": "",
    "Steps": "as many as fit the time",
    "Threads": "one a core",
    "Seed": "0",
}


class SettingsForm(QWidget):
    """An empty field is left to be chosen, and shows the choice in grey."""

    edited = Signal()

    def __init__(self, settings: Settings, task: Task, runs: Sequence[RunView]) -> None:
        super().__init__()
        self._base = settings
        # Each value is a model and a run to improve.
        self._starts: list[tuple[str, tuple[str | None, str | None]]] = [
            ("Automatic", (None, None)),
            *((name, (name, None)) for name in models_for(task)),
            *((f"Improve {view.name_and_shapes}", (None, str(view.run.folder))) for view in runs),
        ]
        self._model = Choice("Model", self.edited.emit, self._starts)
        self._model.setMaxVisibleItems(16)
        self._about = Text(look="note", wrap=True)
        self._mosaic = Tick("Mosaics", ticked=settings.mosaic is not False)
        self._mosaic.clicked.connect(lambda is_on: self._change(mosaic=is_on))
        self._tiles = Tick("Tiles", ticked=bool(settings.tiles))
        self._tiles.clicked.connect(lambda is_on: self._change(tiles=is_on))
        self._fields = {name: QLineEdit(placeholderText=hint) for name, hint in _HINTS.items()}
        self._files = [
            Button("Open a cfg…", self._pick_cfg, look="link"),
            Button("Open weights…", self._pick_weights, look="link"),
        ]
        self._lay_out()
        for tick in (self._mosaic, self._tiles):  # Both cut pictures up, which needs shapes.
            tick.setVisible(task.label_kind == LabelKind.SHAPES)
        self._fill(settings)

    def _lay_out(self) -> None:
        form = QFormLayout(self, verticalSpacing=6)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(Text("Model"), self._model)
        form.addRow(Text(), self._about)
        form.addRow(Text(), row(*self._files, STRETCH))
        for name, field in self._fields.items():
            field.setAccessibleName(name)
            field.textEdited.connect(lambda: self.edited.emit())
            form.addRow(Text(name), field)
        form.addRow(Text(), row(self._mosaic, self._tiles))

    def _fill(self, settings: Settings) -> None:
        self._choose(settings.model, settings.improve)
        size = "{}×{}".format(*settings.size) if settings.size else None
        values = settings.weights, size, settings.batch, settings.rate, settings.steps
        all_values = *values, settings.threads, settings.seed
        for field, value in zip(self._fields.values(), all_values, strict=True):
            field.setText(str(value or ""))

    def settings(self) -> Settings:
        """Raises `DarkloomError` for a field that makes no sense."""
        (model, improve), steps = self._model.value, self._read("Steps", int)
        return replace(
            self._base,
            minutes=None if steps is not None else self._base.minutes,
            steps=steps,
            model=model,
            improve=improve,
            weights=self._read("Weights", str),
            size=self._read("Input size", parse_size),
            batch=self._read("Batch", int),
            rate=self._read("Learning rate", lambda text: float(text.replace(",", "."))),
            threads=self._read("Threads", int),
            seed=self._read("Seed", int) or 0,
            own_cfg=None,
        )

    def show_config(self, config: AutoConfig) -> None:
        self._fields["Input size"].setPlaceholderText("{}×{}".format(*config.size))
        self._fields["Batch"].setPlaceholderText(str(config.recipe.batch))
        self._fields["Learning rate"].setPlaceholderText(f"{config.recipe.rate:g}")
        self._mosaic.setChecked(config.recipe.augmentation.mosaic)
        self._tiles.setChecked(config.tiling is not None)
        design = zoo.design(config.model)
        self._about.setText(f"{config.name}: {design.about}" if design else config.name)

    def lock_network(self, locked: bool) -> None:
        """An edited cfg has its own size, and belongs with the model that it came from."""
        for widget in (self._model, self._files[0], self._fields["Input size"]):
            widget.setEnabled(not locked)

    def _change(self, **ticks: bool) -> None:
        self._base = replace(self._base, **ticks)
        self.edited.emit()

    def _read(self, name: str, parse: Callable[[str], T]) -> T | None:
        text = self._fields[name].text().strip()
        try:
            return parse(text) if text else None
        except ValueError as error:
            raise DarkloomError(f"{name} cannot be {text[:40]!r}. Give a number.") from error

    def _choose(self, model: str | None, improve: str | None) -> None:
        if (model, improve) not in (value for _, value in self._starts):
            self._starts.append((model or f"Improve {improve}", (model, improve)))
            self._model.offer(self._starts)
        self._model.choose((model, improve))

    def _pick_cfg(self) -> None:
        if path := ask_for_file(self, "Open a cfg", "Darknet (*.cfg)"):
            self._choose(str(path), None)
            self.edited.emit()

    def _pick_weights(self) -> None:
        if path := ask_for_file(self, "Open weights"):
            self._fields["Weights"].setText(str(path))
            self.edited.emit()
