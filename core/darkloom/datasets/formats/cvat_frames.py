"""Which frames of a video the people in CVAT were shown. Only those can be negatives."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

_NO_END = 10**12


class CvatTask(NamedTuple):
    """A task, or one job of it."""

    id: str
    subset: str
    frames: range
    size: tuple[str | None, str | None]


def read_tasks(root: Element) -> list[CvatTask]:
    """A project numbers the frames of each subset on from one task to the next."""
    size = _size(root.find("meta//original_size"))
    in_project = root.findall("meta/project/tasks/task")
    if not in_project:
        alone = root.find("meta/job")
        alone = root.find("meta/task") if alone is None else alone
        return [CvatTask("", "", _frames(Element("task") if alone is None else alone, 0), size)]
    tasks, offsets = [], defaultdict[str, int](int)
    for element in in_project:
        subset = element.findtext("subset", "").strip()
        frames, own_size = _frames(element, offsets[subset]), element.find("original_size")
        offsets[subset] = frames.start + frames.step * len(frames)
        id = element.findtext("id", "").strip()
        tasks.append(CvatTask(id, subset, frames, size if own_size is None else _size(own_size)))
    return tasks


def whole_number(text: str | None) -> int | None:
    match = re.fullmatch(r"\s*([0-9]{1,12})(\.0*)?\s*", text or "")
    return int(match[1]) if match else None


def within(numbers: Iterable[int], spans: Iterable[tuple[int, int]]) -> Iterator[int]:
    """Those that lie strictly between the ends of any span."""
    waiting, end = sorted(spans, reverse=True), -1
    for number in sorted(numbers):
        while waiting and waiting[-1][0] < number:
            end = max(end, waiting.pop()[1])
        if number < end:
            yield number


def _frames(task: Element, offset: int) -> range:
    start, stop, count = (
        whole_number(task.findtext(tag)) for tag in ("start_frame", "stop_frame", "size")
    )
    filtered = re.search(r"step\s*=\s*(\d+)", task.findtext("frame_filter", ""), re.IGNORECASE)
    start, step = (start or 0) + offset, (filtered and whole_number(filtered[1])) or 1
    if stop is None:
        return range(start, start + count * step if count else _NO_END, step)
    frames = range(start, stop + offset + 1, step)
    # A job of ground truth has frames picked at random, and does not say which.
    return range(start, start) if count and count < len(frames) else frames


def _size(element: Element | None) -> tuple[str | None, str | None]:
    if element is None:
        return None, None
    return element.findtext("width"), element.findtext("height")
