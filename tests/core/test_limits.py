import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from darkloom.darknet_files import cfg, names, trees
from darkloom.datasets import predictions
from darkloom.datasets.formats import (
    archives,
    darknet_lines,
    labels,
    mask_pixels,
    nesting,
    notes,
    parsing,
    run_lengths,
    shapes,
    tables,
    yolo,
)
from darkloom.layers import architecture, base, net
from darkloom.layers.options import declared_options
from darkloom.live import regions, rules
from darkloom.stations import station_files
from darkloom.vision import finding, headers, pictures
from support.oversized import LONG, PAST_A_LIMIT

TESTS = Path(__file__).parents[1]
LIMITS = {
    "Megapixels": headers.MAX_MEGAPIXELS,
    "samples": headers.MAX_SAMPLES // 10**6,
    "a picture's file": pictures.MAX_PICTURE_MB,
    "Levels of folders": finding.MAX_FOLDER_DEPTH,
    "Files in a zip": archives.MAX_ENTRIES,
    "list of files": archives.MAX_LISTING_MB,
    "Megabytes that a zip unpacks": archives.MAX_UNPACKED_MB,
    "Times its own size": archives.MAX_GROWTH,
    "any factor": archives.SMALL_MB,
    "one picture's": parsing.MAX_LABEL_FILE_MB,
    "list of pictures": parsing.MAX_LIST_MB,
    "CSV": tables.MAX_CSV_MB,
    "cells": tables.MAX_CELL_MB,
    "JSON file": parsing.MAX_JSON_MB,
    "predictions": predictions.MAX_RECORD_MB,
    "Megabytes in a YAML": yolo.MAX_YAML_MB,
    ".data": parsing.MAX_DATA_FILE_MB,
    "class names": names.SIZE_LIMIT_MB,
    "nesting": nesting.MAX_NESTING,
    "Aliases": yolo.MAX_ALIASES,
    "Classes": labels.MAX_CLASSES,
    "Characters": labels.MAX_CLASS_NAME,
    "class id": darknet_lines.MAX_UNNAMED_ID,
    "Vertices": shapes.MAX_VERTICES,
    "Crossings": shapes.MAX_CROSSINGS,
    "Runs": run_lengths.MAX_RUNS,
    "Megapixels in a mask": headers.MAX_MEGAPIXELS,
    "Objects": mask_pixels.MAX_MASK_OBJECTS,
    "Faults": notes.MAX_NOTES_A_FILE,
    "Megabytes in a cfg": cfg.SIZE_LIMIT_MB,
    "Sections": cfg.SECTION_LIMIT,
    "side": net.LARGEST_SIDE,
    "time_steps": declared_options(net.Net)["time_steps"].metadata["most"],
    "Ops": architecture.MOST_OPS,
    "Values": base.LARGEST_ARRAY,
    "tree": trees.DEEPEST,
    "station's file": station_files.MOST_MB,
    "Regions": regions.MOST_REGIONS,
    "Rules": rules.MOST_RULES,
    "Conditions": rules.MOST_CONDITIONS,
    "Corners of a zone": regions.MOST_CORNERS,
    "name of a region": regions.LONGEST_NAME,
}


def test_the_manual_states_the_limits_of_the_code():
    manual = (TESTS.parent / "docs" / "limits.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| (.*) \| ([\d,]+) \|$", manual)
    for (what, stated), (words, limit) in zip(rows, LIMITS.items(), strict=True):
        assert words in what and stated == f"{limit:,}"


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A process that ends if it needs much memory, or the time that a quadratic reader would."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on a process's memory")
    command = [sys.executable, "-m", "support.oversized", tmp_path_factory.mktemp("oversized")]
    return subprocess.run(command, cwd=TESTS, capture_output=True, text=True)


def test_what_is_past_a_limit_is_refused_in_little_memory(capped):
    outcomes = dict(map(json.loads, capped.stdout.splitlines()))
    wrong = {
        name: outcomes.get(name)
        for name, (_, words) in PAST_A_LIMIT.items()
        if words not in outcomes.get(name, "")
    }
    assert not wrong, capped.stderr


def test_long_and_odd_files_are_read_to_the_end(capped):
    outcomes = dict(map(json.loads, capped.stdout.splitlines()))
    assert capped.returncode == 0 and outcomes.keys() >= LONG.keys(), capped.stderr
    assert not [name for name in LONG if "memory" in outcomes[name]]
