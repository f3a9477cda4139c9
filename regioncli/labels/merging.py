"""Merge superpixels, in rounds, where a trained score expects it to cost the fewest pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from regioncli.labels.graph import RegionGraph
from regioncli.labels.pieces import connect

WEIGHTS = Path(__file__).parent.parent / "weights" / "merging.npz"

_SHARE_MERGED_IN_A_ROUND = 0.25
_DWARFS = 3  # a region this many times larger than its partners can take in several in one round
_SPECK_AREA = 12
_SMALLEST_SPOT = 3
_SPOT_CONTRAST_BY_SPREAD = ((0, 1, 5.5), (3, 12, 21))  # the flatter a colour, the smaller the step that shows it
_JOINED_SPOT_SPREAD, _JOINED_SPOT_AREA = 3.0, 50
_SPOT_WORTH = 2000.0  # a requested count gives a spot up only when every other merge costs more
_SAFE_RISK, _SAFE_LOSS = 0.1, 15.0


@dataclass(frozen=True)
class MergeScore:
    """A network of one hidden layer, trained by `training/merging.py`. The last column of each layer is its bias."""

    hidden: np.ndarray
    output: np.ndarray

    def __call__(self, graph: RegionGraph) -> np.ndarray:
        """For each border, the share of its smaller region that merging is expected to put in a wrong segment."""
        weights, biases = np.ascontiguousarray(self.hidden[:, :-1]), self.hidden[:, -1:]

        def unbiased_logits(features: np.ndarray) -> np.ndarray:
            hidden = weights @ features
            # relu(x + b) is max(x, -b) + b, which saves a pass over the hidden layer.
            return self.output[:-1] @ np.maximum(hidden, -biases, out=hidden)

        logits = graph.map_features(unbiased_logits) + self.output @ np.append(biases, np.float32(1))
        return 1 / (1 + np.exp(-logits.clip(-30, 30)))


@cache
def shipped_score() -> MergeScore:
    with np.load(WEIGHTS) as arrays:
        return MergeScore(**arrays)


def find_spots(graph: RegionGraph) -> np.ndarray:
    """Whether each region's colour is distinct from that of every neighbour."""
    needed = np.interp(graph.spreads, *_SPOT_CONTRAST_BY_SPREAD)
    return (graph.least_contrasts > needed) & (graph.areas >= _SMALLEST_SPOT)


def merge_rounds(
    graph: RegionGraph, count: int, score: MergeScore, insist: bool
) -> Iterator[tuple[RegionGraph, np.ndarray]]:
    """Yield the graph and the region of each original piece, at first and after each round.

    With `insist` it ends at `count` regions. Without, it also removes specks beyond that count, and stops short of
    it where only spots and clear boundaries are left.
    """
    regions, spots = np.arange(len(graph), dtype=np.int32), find_spots(graph)
    rng = np.random.default_rng(0)
    while True:
        yield graph, regions
        if not graph.ends.size:
            return
        smaller = graph.areas.take(graph.ends_by_area[0])
        risk = score(graph)
        # Of equal risks, take the merge that leaves a compact region of one colour.
        costs = risk * smaller * np.sqrt(smaller * (graph.contrasts + 1) / np.sqrt(graph.lengths))
        costs *= rng.uniform(1, 1.02, len(costs))  # equal costs would line up in chains, and merge one in a round
        guarded = spots.take(graph.ends).any(axis=0)
        specks = (smaller < _SPECK_AREA) & ~guarded
        costs[specks] *= 1e-3
        costs[guarded] += _SPOT_WORTH
        room = len(graph) - count
        if insist:
            allowed = np.arange(len(costs))
        elif room > 0:
            allowed = np.flatnonzero(specks | ~guarded & ((risk < _SAFE_RISK) | (risk * smaller < _SAFE_LOSS)))
        else:
            allowed, room = np.flatnonzero(specks), len(graph)
        if room <= 0 or not len(allowed):
            return
        merged = connect(len(graph), *_pick(graph, allowed[np.argsort(costs[allowed])], room))
        graph, regions = graph.merge(merged), merged[regions]
        # A spot that came in several pieces shows only once they have joined.
        joined = find_spots(graph) & (graph.spreads < _JOINED_SPOT_SPREAD) & (graph.areas < _JOINED_SPOT_AREA)
        spots = joined | (np.bincount(merged, ~spots) == 0)


def _pick(graph: RegionGraph, cheapest_first: np.ndarray, room: int) -> np.ndarray:
    """The ends of at most `room` borders to merge at once, none of which much changes what another was scored on."""

    def first_of_each_end(ends: np.ndarray) -> np.ndarray:
        places, first = np.arange(ends.shape[1]), np.full(len(graph), ends.shape[1])
        for end in ends:
            np.minimum.at(first, end, places)
        return first.take(ends) == places

    ends = graph.ends.take(cheapest_first, axis=1)
    ends = ends[:, first_of_each_end(ends).any(axis=0)]
    ends = ends[:, : min(room, 1 + int(_SHARE_MERGED_IN_A_ROUND * len(graph)))]
    areas = graph.areas[ends]
    return ends[:, (first_of_each_end(ends) | (areas > _DWARFS * areas[::-1])).all(axis=0)]
