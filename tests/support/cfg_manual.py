"""Writes docs/cfg.md from the option declarations: `python tests/support/cfg_manual.py`."""

import inspect
from collections import defaultdict
from math import isfinite
from pathlib import Path
from typing import get_origin

from darkloom.darknet_files.cfg import SPELLINGS
from darkloom.kernels.portable.activations import ACTIVATIONS
from darkloom.layers.architecture import KINDS
from darkloom.layers.base import Layer
from darkloom.layers.filtering import OWN_KEYS, Filtering
from darkloom.layers.heads import BoxHead
from darkloom.layers.net import Net
from darkloom.layers.options import declared_options
from darkloom.layers.yolo import MaskedHead

MANUAL = Path(__file__).parents[2] / "docs" / "cfg.md"
GROUPS = {
    Layer: "Keys of every layer",
    Filtering: "Keys of convolutions",
    BoxHead: "Keys of every head",
    MaskedHead: "Keys of YOLO heads",
}
INTRODUCTION = f"""\
# Cfg reference

<!-- Generated from the option declarations: python tests/support/cfg_manual.py -->

A cfg is a `[net]` section and then a section for each layer, numbered from 0. Darkloom runs every
section of AlexeyAB's and pjreddie's Darknet except `[iseg]`, and two of its own that they cannot
load: `[yolo_mask]` and `[yolo_angle]`. [darknet.md](darknet.md) lists where
it differs from them on purpose.

- Letter case does not matter, `#` starts a comment anywhere, and the first of two equal keys wins.
- Blanks in a key do not count. Darkloom writes a head's `thresh` as `thr esh`: OpenCV reads that,
  and hank-ai's Darknet, which would stop at the key, skips it.
- A wrong value is an error that names its line. An unknown key is a warning.
- A key that names a layer counts from 0, or back from the current layer if it is negative.
- A file is looked for in the working folder, then beside the cfg, then in the folder above that.
- Keys marked † are Darkloom's own. Darknet ignores them, and so would build another network.
- `darkloom summary CFG` shows the shapes, and lists the keys that have no effect.

The activations are {", ".join(f"`{name}`" for name in sorted(ACTIVATIONS))}.

Recurrent layers read a batch as `time_steps` runs of rows, each with a row for every stream. A
batch that `time_steps` does not divide, such as one frame, is a single step. Their state goes on
from call to call.
"""


def manual():
    parts = [INTRODUCTION, "## [net]", inspect.getdoc(Net), *_keys(Net)]
    for kind in KINDS:
        names = ", ".join(f"[{SPELLINGS.get(name, name)}]" for name in kind.names)
        parts += [f"## {names}", inspect.getdoc(kind), *_keys(kind)]
    for group, title in GROUPS.items():
        parts += [f"## {title}", *_keys(group)]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _keys(kind):
    """What is not listed under a group already."""
    groups = [it for it in GROUPS if issubclass(kind, it) and it is not kind]
    listed = {field for it in groups for field in declared_options(it).values()}
    own_first = dict.fromkeys(
        name for base in kind.__mro__ for name in inspect.get_annotations(base)
    )
    options = sorted(declared_options(kind).items(), key=lambda it: [*own_first].index(it[1].name))
    rows = [_row(key, it) for key, it in options if it not in listed]
    if rows:
        yield "\n".join(["| Key | Default | Values | Meaning |", "|---|---|---|---|", *rows])
    inert = defaultdict(list)
    for key, reason in kind.all_inert().items():
        if not any(key in it.all_inert() for it in groups):
            inert[reason].append(f"`{key}`")
    if inert:
        yield "\n".join(f"- No effect ({why}): {', '.join(keys)}." for why, keys in inert.items())
    titles = [GROUPS[it] for it in groups if it is not Layer and kind not in GROUPS]
    if titles:
        links = (f"[k{title[1:]}](#{title.lower().replace(' ', '-')})" for title in titles)
        yield f"It also takes the {' and the '.join(links)}."


def _row(key, field):
    default = field.default
    if isinstance(default, int | float):
        default = f"{default:g}" if field.metadata["least"] <= default and isfinite(default) else ""
    name = f"`{SPELLINGS.get(key, key)}`" + " †" * (key in OWN_KEYS)
    return f"| {name} | {default or ''} | {_values(field)} | {field.metadata['doc']} |"


def _values(field):
    least, most, choices = (field.metadata[name] for name in ("least", "most", "choices"))
    if field.type is bool:
        return "0, 1"
    if field.type is str:
        return "an activation" if choices is ACTIVATIONS else ", ".join(choices) or "a file"
    limits = [f"{word} {it:,}" for word, it in (("from", least), ("to", most)) if isfinite(it)]
    return " ".join(["a list"] * (get_origin(field.type) is tuple) + limits)


if __name__ == "__main__":
    MANUAL.write_text(manual(), encoding="utf-8")
