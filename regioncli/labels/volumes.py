"""Cleaning the label map of a volume, so that an id means the same thing in every slice."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from regioncli.labels.api import Resegmentation, resegment_labels
from regioncli.labels.pieces import areas_of, find_contacts, find_pieces, group_pairs, heaviest
from regioncli.mask_kinds import distinct
from regioncli.refining.volumes import with_neighbors

_CONTINUING = 0.3
"""Of the pixels: where fewer keep their id from slice to slice, each slice was segmented by itself."""


class Planes(Protocol):
    """Slices that are read when asked for. A 3-D array will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> np.ndarray: ...


def resegment_volume(images: Planes, labels: Planes, **options: Any) -> Iterator[Resegmentation]:
    """Clean each slice of a label volume, with regard to its neighbours.

    A small piece that goes on in the next slice is the tip of an object or a thread, and no speck. Supervoxels are
    merged once for the whole volume, by the votes of all the slices in which they meet.

    Parameters
    ----------
    images, labels : sequences of arrays
        The slices, as `resegment_labels` takes them. They are read up to three times, and three are held at a time.
    **options
        As for `resegment_labels`, but for `relabel`.

    Yields
    ------
    Resegmentation
        One for each slice. Only its `mask`, `start` and `kind` take the neighbours into account.
    """
    places = range(len(labels))
    richest = max(places, key=lambda place: len(distinct(labels[place])))
    kind = resegment_labels(images[richest], labels[richest], **options).kind
    options |= {"labels_kind": kind} if kind else {}
    merged: dict[int, int] = {}
    if kind == "regions":
        shares = [np.mean(one == other) for one, other in pairwise(map(labels.__getitem__, places))]
        if not shares or np.mean(shares) < _CONTINUING:
            yield from (resegment_labels(images[place], labels[place], **options) for place in places)
            return
        merged = _contract(*_votes(resegment_labels(images[place], labels[place], **options) for place in places))
        options |= {"labels_kind": "classes", "regions": None}
    results = (resegment_labels(images[place], _mapped(labels[place], merged), **options) for place in places)
    for place, (before, result, after) in enumerate(with_neighbors(results)):
        mask = _with_tips(result, [other for other in (before, after) if other])
        yield replace(result, mask=mask, start=labels[place] if merged else result.start, kind=kind)


def _mapped(ids: np.ndarray, merged: dict[int, int]) -> np.ndarray:
    if not merged:
        return ids
    known = distinct(ids)
    return np.array([merged.get(number, number) for number in known.tolist()], ids.dtype)[known.searchsorted(ids)]


def _with_tips(result: Resegmentation, neighbors: list[Resegmentation]) -> np.ndarray:
    """The cleaned map with the vanished pieces put back that a neighbour bears out, or that run through both."""
    given = result.start
    if not neighbors or np.array_equal(given, result.mask):
        return result.mask
    supported = np.any([other.mask == given for other in neighbors], axis=0)
    if len(neighbors) == 2:
        supported |= (neighbors[0].start == given) & (neighbors[1].start == given)
    pieces, _ = find_pieces(given)
    is_tip = (areas_of(pieces, result.mask == given) == 0) & (areas_of(pieces, supported) > areas_of(pieces) / 2)
    return np.where(is_tip[pieces], given, result.mask)


def _votes(results: Iterator[Resegmentation]) -> tuple[Counter[tuple[int, int]], Counter[int]]:
    """For each pair of ids that meet, the length of boundary that slices removed less that kept; and each id's size."""
    votes: Counter[tuple[int, int]] = Counter()
    sizes: Counter[int] = Counter()
    for result in results:
        ids, new_ids = distinct(result.start), distinct(result.mask)
        ranks = ids.searchsorted(result.start).astype(np.int32)
        overlaps, group = group_pairs(ranks.ravel(), new_ids.searchsorted(result.mask).ravel())
        went_to = overlaps[1, heaviest(overlaps[0], np.bincount(group))]
        pairs, group = group_pairs(*(ranks.take(side) for side in find_contacts(ranks)))
        lengths = np.bincount(group) * np.where(went_to[pairs[0]] == went_to[pairs[1]], 1, -1)
        votes.update(dict(zip(map(tuple, ids[pairs].T.tolist()), lengths.tolist(), strict=True)))
        sizes.update(dict(zip(ids.tolist(), areas_of(ranks).tolist(), strict=True)))
    return votes, sizes


def _contract(votes: Counter[tuple[int, int]], sizes: Counter[int]) -> dict[int, int]:
    """Greedy additive edge contraction: join the two regions with the most votes until none has a majority.

    Returns the id that each absorbed one takes, which is that of the larger side.
    """
    edges: dict[int, Counter[int]] = defaultdict(Counter)
    for (one, other), vote in votes.items():
        edges[one][other] = edges[other][one] = vote
    queue = sorted((-vote, *pair) for pair, vote in votes.items() if vote > 0)
    joins = []
    while queue:
        vote, one, other = heapq.heappop(queue)
        if one not in edges or edges[one][other] != -vote:
            continue
        small, large = sorted((one, other), key=sizes.__getitem__)
        joins.append((small, large))
        sizes[large] += sizes[small]
        for neighbor, vote in edges.pop(small).items():
            del edges[neighbor][small]
            if neighbor != large:
                total = edges[large][neighbor] = edges[neighbor][large] = edges[large][neighbor] + vote
                if total > 0:
                    heapq.heappush(queue, (-total, large, neighbor))
    merged: dict[int, int] = {}
    for small, large in reversed(joins):
        merged[small] = merged.get(large, large)
    return merged
