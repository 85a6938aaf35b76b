"""One pass that takes a map to or from the form that cuDNN wants."""

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cuda.launch import Launch, blocks_for, c_type, lanes, pitch, record


def carry(
    source: Array,
    target: Array,
    shift: tuple[int, int] = (0, 0),
    biases: Array | None = None,
    activation: str = "linear",
    add: bool = False,
) -> Launch:
    """Copy `source`, moved down and right by `shift`, and cropped or filled out with zeros.

    The maps may differ in type, size and channels, or be the same map.
    """
    width = lanes(target) if biases is None else lanes(target, biases)
    count = target.size // width
    arguments = source, _extent(source), lanes(source) >= width, target, _extent(target), count
    finish = biases, FUSED_ACTIVATIONS[activation], add
    function = f"carry<{c_type(source)}, {c_type(target)}, {width}>"
    return Launch("staging", function, blocks_for(count), (*arguments, *shift, *finish))


def _extent(array: Array) -> Array:
    return record(*array.shape[1:], pitch(array))
