"""The functions that darknet.py takes from Darknet's C library. Paths may be bytes or text."""

import ctypes as ct
import os
import threading
from pathlib import Path
from typing import TypeAlias

import numpy as np

from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.finder import (
    Finder,
    distinct_objects,
    load_trained,
    suppress,
    to_input,
)
from darkloom.darknet_commands.gpu_flags import devices_asked, devices_at_hand
from darkloom.darknet_commands.structures import (
    DETNUMPAIR,
    IMAGE,
    METADATA,
    IntPtr,
    Pointer,
    as_candidates,
    as_image,
    as_structures,
    c_floats,
    floats_at,
    pixels_of,
    write_back,
)
from darkloom.darknet_files.names import read_class_list
from darkloom.errors import DarkloomError
from darkloom.inference.decoding import Candidates, Letterbox
from darkloom.inference.detector import require_detector
from darkloom.inference.suppression import Suppression
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.vision.bilinear import Floats, network_colours, stretch
from darkloom.vision.pictures import read_picture
from darkloom.wording import counted

AnyPath: TypeAlias = str | bytes | os.PathLike[str]

_MAP_LENGTH = 200
"""A pointer has no length, and Darknet reads this many."""
_device = "auto"


class Handle:
    """What scripts hold in place of a pointer to a network."""

    def __init__(self, network: Network) -> None:
        self.network, self.net = network, network.architecture.net
        self._finder = Finder(network) if network.architecture.heads else None
        # For each thread, so that two of them cannot read each other's predictions.
        self._latest = threading.local()

    def run(self, x: Floats) -> Floats:
        """Takes a batch with its channels last, and gives the last layer's output as Darknet's."""
        if x.shape[3] != self.net.channels:
            has, takes = counted(x.shape[3], "channel"), self.net.channels
            raise DarkloomError(f"The image has {has}, but the network takes {takes}.")
        architecture, final = self.network.architecture, self.network.architecture.final_layers
        self._latest.outputs = outputs = self.network.infer(x, final)
        return np.asarray(architecture.layers[final[-1]].as_in_darknet(outputs[-1]))

    def fit(self, image: IMAGE, letter_box: bool) -> Floats:
        return to_input(pixels_of(image), self._letterbox(image.w, image.h, letter_box))[None]

    def candidates(
        self,
        w: int,
        h: int,
        thresh: float,
        hier: float,
        class_map: Pointer = None,
        relative: int = 0,
        letter_box: int = 0,
        place: int = 0,
    ) -> Candidates:
        """Of the picture at this place in the batch that ran last."""
        require_detector(self.network.architecture)
        if not (self._finder and hasattr(self._latest, "outputs")):
            raise DarkloomError("There are no boxes yet. Call predict_image first.")
        outputs = [output[place] for output in self._latest.outputs]
        classes = class_map[:_MAP_LENGTH] if class_map else ()
        found = self._finder.decode(
            outputs, self._letterbox(w, h, letter_box), thresh, hier, classes
        )
        scale = np.array([w, h, w, h], np.float32)
        return found if relative else found._replace(boxes=found.boxes * scale)

    def _letterbox(self, w: int, h: int, letter_box: int) -> Letterbox:
        return Letterbox((w, h), (self.net.width, self.net.height), bool(letter_box))


def as_path(path: AnyPath) -> Path:
    return Path(os.fsdecode(path))


def load_net_custom(cfg: AnyPath, weights: AnyPath, clear: int = 0, batch: int = 1) -> Handle:
    """A network takes any batch size, whatever `batch` says."""
    return Handle(load_trained(Architecture.read(as_path(cfg)), as_path(weights), _device))


def load_meta(data: AnyPath) -> METADATA:
    settings = DataFile(as_path(data))
    listed = read_class_list(settings.names_file(), count=settings.count("classes", 0))
    names = [name.encode() for name in listed]
    return METADATA(len(names), (ct.c_char_p * len(names))(*names))


def network_width(net: Handle) -> int:
    return net.net.width


def network_height(net: Handle) -> int:
    return net.net.height


def reset_rnn(net: Handle) -> None:
    net.network.reset_state()


def set_gpu(index: int) -> None:
    """For the networks that are loaded from now on."""
    global _device
    (_device,) = devices_at_hand(devices_asked({"-i": str(index)}))


def nothing_to_do(*_: object) -> None:
    """Stands for freeing memory, and for setting up the CPU."""


def make_image(w: int, h: int, c: int) -> IMAGE:
    return IMAGE(w, h, c, (ct.c_float * (w * h * c))())


def copy_image_from_bytes(image: IMAGE, data: bytes | Pointer) -> None:
    """From interleaved bytes, such as an RGB array's. The channels keep their order."""
    pixels = pixels_of(image)
    if isinstance(data, ct.c_char_p):
        data = ct.string_at(data, pixels.size)
    values = np.frombuffer(data, np.uint8)
    if values.size != pixels.size:
        wanted = f"{image.w}x{image.h}x{image.c} takes {pixels.size:,} bytes"
        raise DarkloomError(f"An image of {wanted}, but there are {values.size:,}.")
    np.divide(values.reshape(pixels.shape), np.float32(255), out=pixels)


def load_image(path: AnyPath, w: int = 0, h: int = 0) -> IMAGE:
    picture = network_colours(read_picture(as_path(path)), 3)
    return as_image(stretch(picture, *((w, h) if w and h else picture.shape[1::-1])))


def letterbox_image(image: IMAGE, w: int, h: int) -> IMAGE:
    return as_image(to_input(pixels_of(image), Letterbox((image.w, image.h), (w, h), True)))


def rgbgr_image(image: IMAGE) -> None:
    pixels = pixels_of(image)
    pixels[..., [0, 2]] = pixels[..., [2, 0]]


def network_predict(net: Handle, floats: Pointer) -> Pointer:
    return c_floats(net.run(_batch_at(net, floats, 1)))


def predict_image(net: Handle, image: IMAGE) -> Pointer:
    return c_floats(net.run(net.fit(image, letter_box=False)))


def predict_image_letterbox(net: Handle, image: IMAGE) -> Pointer:
    return c_floats(net.run(net.fit(image, letter_box=True)))


def get_network_boxes(
    net: Handle,
    w: int,
    h: int,
    thresh: float,
    hier: float,
    map: Pointer,
    relative: int,
    pnum: Pointer,
    letter: int = 0,
) -> Pointer:
    found = net.candidates(w, h, thresh, hier, map, relative, letter)
    ct.cast(pnum, IntPtr)[0] = len(found.boxes)
    return as_structures(found)


def network_predict_batch(
    net: Handle,
    image: IMAGE,
    batch_size: int,
    w: int,
    h: int,
    thresh: float,
    hier: float,
    map: Pointer,
    relative: int,
    letter: int,
) -> Pointer:
    """`image.data` holds the whole batch at the network's size, whatever `image` says of it."""
    net.run(_batch_at(net, image.data, batch_size))
    pairs = (DETNUMPAIR * batch_size)()
    for place, pair in enumerate(pairs):
        found = net.candidates(w, h, thresh, hier, map, relative, letter, place)
        pair.num, pair.dets = len(found.boxes), as_structures(found)
    return pairs


def do_nms_sort(detections: Pointer, num: int, classes: int, thresh: float) -> None:
    write_back(suppress(as_candidates(detections, num), Suppression(thresh)), detections)


def do_nms_obj(detections: Pointer, num: int, classes: int, thresh: float) -> None:
    found = as_candidates(detections, num)
    beaten = np.setdiff1d(np.arange(num), distinct_objects(found, thresh))
    found.objectness[beaten] = found.scores[beaten] = 0
    write_back(found, detections)


def _batch_at(net: Handle, floats: Pointer, pictures: int) -> Floats:
    shape = pictures, net.net.channels, net.net.height, net.net.width
    return floats_at(floats, shape).transpose(0, 2, 3, 1)
