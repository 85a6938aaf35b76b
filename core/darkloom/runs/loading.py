"""The one way from what a user calls a model to its predictions, so that all agree.

Results, Live, suggestions, `detect`, `deploy` and `Detector` load here. Importing this module
does not load the engine.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from darkloom.errors import FileError
from darkloom.inference.manifest import Manifest
from darkloom.models.files import PathLike, find_model
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.manifests import stored_manifest
from darkloom.runs.task import task_named, tasks

if TYPE_CHECKING:
    from darkloom.inference.predictor import Predictor


def load_model(
    source: PathLike,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    device: str = "auto",
    on_progress: OnProgress = unwatched,
    task: str | None = None,
    encoding: str | None = None,
) -> "Predictor":
    """`source` is the folder of a run or an export, the name of a model in the zoo, or a cfg.

    `weights` and `names` replace the files that it comes with. With a `task`, a model for any
    other is refused. `encoding` is that of the names, if they are not UTF-8.
    """
    files = find_model(source, weights, names, on_progress)
    on_progress("Loading the model", 0, 0)
    from darkloom.inference.predictor import names_for
    from darkloom.kernels.devices import open_device
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network

    architecture = Architecture.read(files.cfg)
    fitting = (it for it in tasks().values() if it.is_default and it.fits(architecture))
    plain = next(fitting, task_named(task or Manifest().task))
    manifest = stored_manifest(files, plain.plain_manifest)
    chosen = task_named(manifest.task)
    classes = chosen.class_count(architecture)
    if task and task != chosen.name:
        raise FileError(files.cfg, f"is not a {task_named(task).noun}, but a {chosen.noun}.")
    network = Network(architecture, open_device(device))
    network.load_weights(files.weights, whole=True)
    labels = names_for(architecture, files.names, classes, encoding)
    network.log_notes()
    return chosen.predictor(network, replace(manifest, names=tuple(labels)))
