"""One PASS or FAIL for each part that goes by, from the votes of the frames that show it."""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from darkloom.live.judging import Judge
from darkloom.live.regions import Region, depth_in
from darkloom.live.rules import ModelClasses, Rule, Seen
from darkloom.live.tracking import MEMORY_FRAMES
from darkloom.live.verdicts import Decision, Observation, Verdict
from darkloom.vision.shapes import RotatedBox

EDGE_PX = 2
FAIL_HOLD_S = 0.5
"""A good part right behind a bad one must not take the FAIL away before anyone has seen it."""
SWAP_S = 0.5
"""After so long out of sight, what comes back under the same id may be another part."""
CLASSIFIER_FRAMES = 2
"""So many in a row make a classifier's part, or the gap after one."""
NO_PART_YET, NO_PART, MISSED = "Waiting for a part", "No part", "A faulty part was lost from view"


class _Vote(NamedTuple):
    fault: str
    view: Observation
    part: Seen


@dataclass
class _Ballot:
    """Only the frames that show the part best count: those in the zone, and then those whole."""

    rank: tuple[bool, bool] = False, False
    counts: list[int] = field(default_factory=lambda: [0, 0])
    latest: dict[bool, _Vote] = field(default_factory=dict)
    earlier: dict[bool, _Vote] = field(default_factory=dict)
    """The outcomes from before each time that it may have been swapped."""
    has_entered: bool = False
    misses: int = 0
    seen_s: float = 0.0

    def add(self, vote: _Vote, is_in: bool) -> None:
        rank = is_in, _is_whole(vote.part, *vote.view.frame.size)
        if rank > self.rank:
            self.rank, self.counts = rank, [0, 0]
        if rank == self.rank:
            self.counts[bool(vote.fault)] += 1
            self.latest[bool(vote.fault)] = vote
        self.has_entered |= is_in
        self.misses, self.seen_s = 0, vote.view.frame.seconds

    def begin_again(self) -> None:
        if self.has_entered:
            self.earlier = self.outcomes
        self.rank, self.counts = (False, False), [0, 0]

    @property
    def outcomes(self) -> dict[bool, _Vote]:
        """By whether they are failures. A majority decides, and a tie fails."""
        fails = self.counts[True] >= self.counts[False]
        return self.earlier | {fails: self.latest[fails]}


class PartJudge(Judge):
    """Judges a part once: as it crosses the line, or leaves the zone or the view."""

    def __init__(self, rule: Rule, region: Region | None, model: ModelClasses) -> None:
        self._ballots: dict[int, _Ballot] = {}
        self._owed: list[_Vote] = []
        super().__init__(rule, region, model)

    def suspend(self) -> None:
        """Parts that were failing still fail. The others cannot be said to have passed."""
        self._owed += [it for it in self._pending() if it.fault]
        self._ballots, self._done, self._failed_s = {}, set[int](), -math.inf
        self.verdict = self._coming = Verdict("unknown", NO_PART_YET)

    def update(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        for new, old in view.tracks.predecessors.items():
            self._done |= {new} if old in self._done else set()
            if old in self._ballots:
                self._ballots[new] = self._ballots.pop(old)
        self._vote(view, objects)
        votes, self._owed, before = [*self._owed, *self._close_ballots(view)], [], self.verdict
        decisions = [self._decide(*it) for it in votes]
        if failure := next((it.verdict for it in decisions if it.verdict.reason), None):
            before, self._coming, self._failed_s = failure, failure, view.frame.seconds
        elif decisions:
            self._coming = self.verdict
        is_held = view.frame.seconds - self._failed_s < FAIL_HOLD_S
        self.verdict = before if is_held else self._coming
        return iter(decisions)

    def at_once(self, view: Observation, objects: list[Seen]) -> Iterator[Decision]:
        parts = self._in_zone(view, self._parts_among(objects))
        votes = [_Vote(self._fault(view, self._on(it, objects, view)), view, it) for it in parts]
        return self._settle(votes, Verdict("unknown", NO_PART))

    def finish(self) -> Iterator[Decision]:
        votes, self._owed = [*self._owed, *self._pending()], []
        if not self._is_at_line:
            self._done, self._ballots = self._done | self._ballots.keys(), {}
        return self._settle(votes, self.verdict)

    @property
    def _is_at_line(self) -> bool:
        return self.region is not None and self.region.is_line

    def _settle(self, votes: list[_Vote], otherwise: Verdict) -> Iterator[Decision]:
        decisions = [self._decide(*it) for it in votes]
        verdicts = sorted((it.verdict for it in decisions), key=lambda it: it.state != "fail")
        self.verdict = verdicts[0] if verdicts else otherwise
        return iter(decisions)

    def _pending(self) -> list[_Vote]:
        """A part before the line has yet to arrive."""
        if self._is_at_line:
            return []
        entered = (it for it in self._ballots.values() if it.has_entered)
        return [vote for it in entered for vote in it.outcomes.values()]

    def _parts_among(self, objects: list[Seen]) -> list[Seen]:
        """A defect as large as its part may outscore it, and so have the part's track."""
        own = [it for it in objects if it.label in self._parts]
        hidden = {it.twin.row: (it, it.twin) for it in reversed(own) if it.twin}
        return [it for it in own if not it.twin] + [
            it._replace(track_id=twin.track_id, twin=None)
            for it, twin in hidden.values()
            if twin.label not in self._parts
        ]

    def _vote(self, view: Observation, objects: list[Seen]) -> None:
        if view.found.xyxy is None:  # A classifier's part lasts while a class of parts is on top.
            parts = {1: objects[0]} if objects[0].label in self._parts else {}
        else:
            parts = {it.track_id: it for it in objects if it.track_id in self._ballots}
            parts |= {it.track_id: it for it in self._parts_among(objects) if it.track_id}
        inside = {it.row for it in self._in_zone(view, list(parts.values()))}
        for id in self._ballots.keys() - parts.keys():
            self._ballots[id].misses += 1
        for id in parts.keys() - self._done:
            part, ballot = parts[id], self._ballots.setdefault(id, _Ballot())
            is_back = ballot.misses >= MEMORY_FRAMES and view.frame.seconds - ballot.seen_s > SWAP_S
            if is_back and not self._is_at_line:
                ballot.begin_again()
            fault = self._fault(view, self._on(part, objects, view))
            ballot.add(_Vote(fault, view, part), part.row in inside)

    def _close_ballots(self, view: Observation) -> Iterator[_Vote]:
        if view.found.xyxy is None:
            if (only := self._ballots.get(1)) and only.misses >= CLASSIFIER_FRAMES:
                del self._ballots[1]
                yield from only.outcomes.values() if sum(only.counts) >= CLASSIFIER_FRAMES else ()
            return
        lost = self._ballots.keys() - view.tracks.remembered
        for id in sorted(self._due(view, lost)):
            self._done.add(id)
            yield from self._ballots.pop(id).outcomes.values()
        for id in lost & self._ballots.keys():
            if True in self._ballots.pop(id).outcomes and self._is_at_line:
                self._coming = Verdict("unknown", MISSED)  # It may have crossed out of sight.
        self._done &= view.tracks.remembered

    def _due(self, view: Observation, lost: Set[int]) -> Set[int]:
        own = [it for it in view.crossings if it.region == self.region]
        if self._is_at_line:
            return {it.track_id for it in own} & self._ballots.keys()
        left = {it.track_id for it in own if it.way == "out"} & self._ballots.keys()
        return left | {id for id in lost if self._ballots[id].has_entered}

    def _on(self, part: Seen, objects: list[Seen], view: Observation) -> list[Seen]:
        """The part itself, and what lies on it, but for its neighbours."""
        others = [it for it in objects if it.label not in self._parts and it.row != part.row]
        if not (others and part.box):
            return [part]
        outline = None if view.found.outline is None else view.found.outline[part.row]
        if not isinstance(outline, RotatedBox):
            outline = RotatedBox(*part.box.centre, part.box.width, part.box.height, 0)
        corners = outline.corners.astype(np.float32)
        return [part, *(it for it in others if it.box and depth_in(corners, it.box.centre) >= 0)]


def _is_whole(part: Seen, width: int, height: int) -> bool:
    box = part.box
    return not box or min(box.left, box.top, width - box.right, height - box.bottom) > EDGE_PX
