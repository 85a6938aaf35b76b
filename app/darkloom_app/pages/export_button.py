"""The button that writes a run's model into a folder that runs elsewhere."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from darkloom.datasets.file_names import free_path, portable_name
from darkloom.progress import OnProgress
from darkloom.runs.folder import Run
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.file_dialogs import ask_for_folder
from darkloom_app.widgets.messages import Toasts, offer_to_show
from darkloom_app.wording import short_path

_TIP = "Write the model as ONNX and as Darknet's files, with an example script and a report"


class ExportButton(Button):
    """`model` gives the chosen run's folder, cfg or pretrained model's name, if there is one."""

    def __init__(self, toasts: Toasts, model: Callable[[], Path | str | None]) -> None:
        super().__init__("Export model", self._ask_where_to, icon="export", tip=_TIP)
        self._toasts, self._model = toasts, model

    def _ask_where_to(self) -> None:
        model = self._model()
        if model and (parent := ask_for_folder(self, "Export into a folder")):
            self._toasts.run("Exporting", partial(_export, model, parent), self._announce)

    def _announce(self, result: tuple[Path, str]) -> None:
        out, sentence = result
        self._toasts.tell(f"Exported to {short_path(out)}. {sentence}", offer_to_show(out))


def _export(model: Path | str, parent: Path, on_progress: OnProgress) -> tuple[Path, str]:
    from darkloom.runs.deployment import deploy  # ONNX is slow to load.

    title = portable_name(Run(Path(model)).title().removesuffix(".cfg"))
    out = free_path(parent, f"{title} export")
    return out, deploy(model, out, on_progress=on_progress).sentence
