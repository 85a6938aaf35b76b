"""Holds our SAM 2.1 and DINOv2 graphs to the models in `transformers`, on the same pixels.

uv run --isolated --with transformers --with torch python tests/peers/transformers_models.py PICTURE
"""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import Dinov2Model, Sam2Model

from darkloom.assist.sam import Click, Sam
from darkloom.models import transformers as ours
from darkloom.models import zoo
from darkloom.models.onnx_sessions import open_session
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import read_picture, resize

FULL_SIDE = 1024
MOST_ERROR = 1e-3
"""As a share of the largest value."""


def load(kind, name):
    file = zoo.index().transformers[name]
    return kind.from_pretrained(file.repository, revision=file.revision).eval()


def planes(bgr):
    rgb = (bgr[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(rgb, dtype=torch.float32).permute(0, 3, 1, 2)


def sam_pairs(picture):
    sam, theirs = Sam(), load(Sam2Model, ours.SAM)
    theirs.mask_decoder.dynamic_multimask_via_stability = False
    encoding = sam.encode(picture, side=FULL_SIDE)
    maps = theirs.get_image_embeddings(planes(resize(picture, FULL_SIDE, FULL_SIDE)[None]))
    for name, expected in zip(("fine", "middle", "coarse"), maps, strict=True):
        yield f"SAM's {name} map", encoding.maps[name], expected[0].permute(1, 2, 0)
    height, width = picture.shape[:2]
    inside, outside = Click(0.3 * width, 0.6 * height), Click(0.5 * width, 0.4 * height, False)
    box = Box(0.15, 0.35, 0.45, 0.95).scaled(width, height)

    def indices(points):  # Theirs are the numbers of pixels, whose centres lie half a pixel on.
        return torch.tensor(points).reshape(-1, 2) * FULL_SIDE / torch.tensor([width, height]) - 0.5

    prompts = {
        "one click": {
            "input_points": indices(inside[:2])[None, None],
            "input_labels": torch.tensor([[[1]]]),
        },
        "two clicks": {
            "input_points": indices([inside[:2], outside[:2]])[None, None],
            "input_labels": torch.tensor([[[1, 0]]]),
        },
        "a box": {"input_boxes": indices(box).reshape(1, 1, 4)},
    }
    answers = sam.decode(encoding, [inside]), sam.decode(encoding, [inside, outside])
    answers += (sam.decode(encoding, box=box),)
    for (name, prompt), (masks, scores) in zip(prompts.items(), answers, strict=True):
        both = [
            theirs(image_embeddings=maps, multimask_output=it, **prompt) for it in (False, True)
        ]
        yield f"masks for {name}", masks, torch.cat([it.pred_masks[0, 0] for it in both])
        yield f"scores for {name}", scores, torch.cat([it.iou_scores[0, 0] for it in both])


def dino_pairs(picture):
    session, theirs = open_session(*ours.graph_files(ours.DINO)), load(Dinov2Model, ours.DINO)
    for size in (322, 224), (112, 154):
        batch = np.stack([resize(picture, *size), resize(picture[::-1], *size)])
        (tokens,) = session.run(None, {"pictures": batch})
        yield f"DINOv2 at {size}", tokens, theirs(planes(batch)).last_hidden_state


if __name__ == "__main__":
    picture, errors = read_picture(Path(sys.argv[1] if sys.argv[1:] else sys.exit(__doc__))), []
    torch.set_grad_enabled(False)
    for what, got, expected in (*sam_pairs(picture), *dino_pairs(picture)):
        errors.append(np.abs(got - expected.numpy()).max() / expected.abs().max().item())
        print(f"{what:<28}{errors[-1]:.1e}")
    sys.exit(0 if all(error <= MOST_ERROR for error in errors) else "They disagree.")
