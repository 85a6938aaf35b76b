"""From pictures of bytes, BGR or grey, to a network's input: RGB or grey, from 0 to 1."""

from darkloom.kernels.arrays import Array


def unpack_pictures(pictures: Array, y: Array) -> None:
    """Any channels that `y` has beyond the pictures' own become zero."""
    channels = pictures.shape[-1]
    y[..., :channels] = pictures[..., ::-1].astype("float32") * (1 / 255)
    y[..., channels:] = 0
