"""A classifier's last layer with weights, which has an output for each class."""

from darkloom.errors import FileError
from darkloom.graph.values import Parameter
from darkloom.layers.architecture import Architecture
from darkloom.layers.connected import Connected
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.cost import Softmax
from darkloom.tasks.classify.predictor import require_classifier
from darkloom.training.fitting import rebuilt


def head_of(architecture: Architecture) -> list[Parameter]:
    """Its parameters, each of which has the classes along its last axis."""
    parameters = architecture.graph.parameters
    return [it for it in parameters if it.layer == parameters[-1].layer]


def softmax_of(architecture: Architecture) -> int:
    """The number of the layer whose input is the logits."""
    found = [n for n, layer in enumerate(architecture.layers) if isinstance(layer, Softmax)]
    if not found or not architecture.graph.parameters:
        problem = "needs a [convolutional] or [connected] layer, and a [softmax] after that."
        raise FileError(architecture.cfg.path, problem)
    return found[-1]


def with_classes(architecture: Architecture, classes: int) -> Architecture:
    """The same classifier for this many classes, with the plain softmax that the recipe trains."""
    require_classifier(architecture)
    softmax = softmax_of(architecture)
    index = head_of(architecture)[0].layer
    head, sections = architecture.layers[index], [it.section for it in architecture.layers]
    if not isinstance(head, Convolutional | Connected):
        raise head.error(None, "the last layer to learn must be [convolutional] or [connected].")
    key = "filters" if isinstance(head, Convolutional) else "output"
    sections[index] = head.section.changed(**{key: classes})
    sections[softmax] = sections[softmax].changed(groups=None, tree=None, temperature=None)
    adapted = rebuilt(architecture, [architecture.net.section, *sections])
    if require_classifier(adapted) != classes:
        raise head.error(key, "each output of this layer must become the score of one class.")
    return adapted
