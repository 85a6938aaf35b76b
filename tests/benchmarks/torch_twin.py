"""The network of a cfg in PyTorch, for the layers of the models that the benchmarks time."""

import torch
from torch import nn
from torch.nn import functional

from darkloom.darknet_files.cfg import read_cfg

ACTIVATIONS = {
    "linear": nn.Identity,
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "swish": lambda: nn.SiLU(inplace=True),
    "mish": nn.Mish,
}


class TorchTwin(nn.Module):
    """Returns what each [yolo] layer is given. Decoding that would only add to its time."""

    def __init__(self, cfg):
        super().__init__()
        _, *sections = read_cfg(cfg).sections
        self.kinds = [section.name for section in sections]
        self.options = [{k: it.text for k, it in s.settings.items()} for s in sections]
        self.blocks, widths = nn.ModuleList(), []
        for index, (kind, options) in enumerate(zip(self.kinds, self.options, strict=True)):
            width = widths[-1] if widths else 3
            self.blocks.append(_convolution(width, options) if kind == "convolutional" else None)
            if kind == "route":
                joined = sum(widths[source] for source in _sources(index, options))
                width = joined // int(options.get("groups", 1))
            widths.append(int(options.get("filters", width)))
        self.read_later = {
            source
            for index, options in enumerate(self.options)
            for source in _sources(index, options)
        }

    def forward(self, x):
        kept, heads = {}, []
        for index, (kind, options) in enumerate(zip(self.kinds, self.options, strict=True)):
            sources = [kept[source] for source in _sources(index, options)]
            match kind:
                case "convolutional":
                    x = self.blocks[index](x)
                case "route":
                    x = _route(sources, options)
                case "shortcut":
                    x = x + sources[0]
                case "maxpool":
                    size = int(options["size"])
                    x = functional.max_pool2d(x, size, int(options["stride"]), (size - 1) // 2)
                case "upsample":
                    x = functional.interpolate(x, scale_factor=float(options["stride"]))
                case "yolo":
                    heads.append(x)
                case _:
                    assert kind == "dropout", kind  # Our recipe trains without it too.
            if index in self.read_later:
                kept[index] = x
        return tuple(heads)

    @torch.no_grad()
    def copy_weights(self, network):
        for parameter in network.store.spans:
            convolution, norm, _ = self.blocks[parameter.layer]
            values = torch.from_numpy(network.store.read(parameter))
            if parameter.name == "weights":
                convolution.weight.copy_(values.permute(3, 2, 0, 1))
            elif convolution.bias is not None:
                convolution.bias.copy_(values)
            else:
                getattr(norm, _NORM_NAMES[parameter.name]).copy_(values)


_NORM_NAMES = {
    "biases": "bias",
    "scales": "weight",
    "rolling_mean": "running_mean",
    "rolling_variance": "running_var",
}


def _convolution(channels, options):
    filters, size = int(options["filters"]), int(options["size"])
    normalizes = options.get("batch_normalize") == "1"
    padding = size // 2 if options.get("pad") == "1" else int(options.get("padding", 0))
    shape = {"groups": int(options.get("groups", 1)), "bias": not normalizes}
    return nn.Sequential(
        nn.Conv2d(channels, filters, size, int(options["stride"]), padding, **shape),
        nn.BatchNorm2d(filters) if normalizes else nn.Identity(),
        ACTIVATIONS[options["activation"]](),
    )


def _sources(index, options):
    listed = options.get("layers") or options.get("from")
    numbers = map(int, listed.split(",")) if listed else ()
    return [number if number >= 0 else index + number for number in numbers]


def _route(sources, options):
    if "groups" in options:
        sources = [it.chunk(int(options["groups"]), 1)[int(options["group_id"])] for it in sources]
    return sources[0] if len(sources) == 1 else torch.cat(sources, 1)
