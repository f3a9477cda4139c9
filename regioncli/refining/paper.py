"""The rule of Takeshima, Ida and Kaneko (2007): each pixel takes the label of highest joint density."""

import itertools
from collections import defaultdict

import numpy as np

from regioncli.bands import to_levels
from regioncli.density.kde import TILE, JointDensity, Tally
from regioncli.refining.ranks import rank_ids
from regioncli.settings.refine import KdeSettings

_TALLY_BYTES = 768 << 20
_SURE_LEAD = 1e-7


def refine_by_kde(
    image: np.ndarray, labels: np.ndarray, settings: KdeSettings, frozen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Apply equation 7 to a (height, width) map of any ids, `settings.iterations` times.

    `frozen` marks pixels that neither vote nor change. A tie keeps the pixel's label, or else goes to the lowest id.
    Returns the new labels and, as float32, the share of the density that each holds at its pixel.
    """
    if not settings.iterations:
        return labels.copy(), np.ones(labels.shape, np.float32)
    ids, ranks = rank_ids(labels)
    density = JointDensity(to_levels(image), np.ones(labels.shape, bool) if frozen is None else ~frozen, settings)
    sweep = _sweep_together if settings.sweep == "together" else _sweep_in_place
    ranks, support = sweep(density, density.pad(ranks), settings.iterations)
    inside = tuple(slice(density.reach, density.reach + side) for side in labels.shape)
    return ids[ranks[inside]], np.where(density.votes[inside], support[inside].clip(0, 1), np.float32(1))


def choose_label(weights: np.ndarray, labels: np.ndarray, current: int) -> tuple[int, float]:
    """Equation 7 at one pixel, from its window: the label, and its lead over the next best."""
    lowest = int(labels.min())
    densities = np.bincount((labels - lowest).ravel(), weights.ravel(), minlength=2)
    best = int(densities.argmax())
    if densities[current - lowest] == densities[best]:
        best = current - lowest
    highest, densities[best] = densities[best], 0
    return best + lowest, highest - densities.max()


def _count(density: JointDensity, labels: np.ndarray, top: int, left: int) -> Tally | None:
    """Tally a tile afresh. Where one label has all the votes there is nothing to count."""
    window = density.window(top, left, TILE)
    voters = np.flatnonzero(density.votes[window] & density.within_reach)
    choices = labels[window].take(voters)
    if not len(voters) or choices.min() == choices.max():
        return None
    tally = Tally(density, top, left, labels.dtype)
    tally.cast(voters, choices)
    return tally


def _elect(density: JointDensity, tally: Tally, labels: np.ndarray, top: int, left: int) -> tuple[np.ndarray, ...]:
    """A tile's winners and their support. What rounding leaves in doubt is counted again exactly."""
    tile = density.square(top, left, TILE)
    densities = tally.densities
    highest = densities.max(axis=0)
    rows, pixels = np.divmod(np.flatnonzero(densities >= highest - tally.tolerance), TILE * TILE)
    votes, winners = density.votes[tile], np.empty((TILE, TILE), labels.dtype)
    winners.put(pixels, tally.labels.take(rows))
    winners = np.where(votes, winners, labels[tile])
    if len(pixels) > TILE * TILE:
        for y, x in np.argwhere(votes & (np.bincount(pixels) > 1).reshape(TILE, TILE)).tolist():
            around = labels[density.window(top + y, left + x, 1)]
            winners[y, x], _ = choose_label(density.weights(top + y, left + x), around, int(labels[tile][y, x]))
    return winners, (highest / np.maximum(densities.sum(axis=0), 1)).reshape(TILE, TILE)


def _sweep_together(density: JointDensity, labels: np.ndarray, passes: int) -> tuple[np.ndarray, np.ndarray]:
    """Update all pixels of a pass at once. After the first pass, only pixels that changed move their votes.

    Each pass follows the one before it down the image, out of its reach. So tallies are held for a band of the image
    and never for all of it, and the tiles that the passes have come to do not depend on each other.
    """
    maps = [labels, labels.copy(), labels.copy()]
    support = np.ones(labels.shape, np.float32)
    tallies: dict[int, dict[int, Tally]] = defaultdict(dict)
    room = _TALLY_BYTES

    def maps_of(turn: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return maps[(turn - 1) % 3], maps[turn % 3], maps[(turn + 1) % 3]

    def visit(place: tuple[int, int, int, Tally | None]) -> Tally | None:
        turn, top, left, tally = place
        former, current, following = maps_of(turn)
        if tally:
            window = density.window(top, left, TILE)
            now, before = current[window].ravel(), former[window].ravel()
            moved = ((now != before) & density.within_reach.ravel()).nonzero()[0]
            if not len(moved):
                return tally
            tally.cast(moved, now.take(moved), before.take(moved))
        tally, tile = tally or _count(density, current, top, left), density.square(top, left, TILE)
        following[tile], support[tile] = _elect(density, tally, current, top, left) if tally else (current[tile], 1)
        return tally if turn < passes - 1 else None

    height, lag = density.shape[0], TILE * (1 + -(-density.reach // TILE))
    front = 0
    while True:
        turns = range(max(0, (front - height) // lag + 1), min(passes, front // lag + 1))
        places = []
        for turn in turns:
            top = front - turn * lag
            due = _carry_over(density, *maps_of(turn), top, everywhere=not turn)
            places += [(turn, top, left, tallies[top].pop(left, None)) for left in due]
            if turn == passes - 1:
                room += sum(tally.densities.nbytes for tally in tallies.pop(top, {}).values())
        room += sum(tally.densities.nbytes for *_, tally in places if tally)
        for (_, top, left, _), tally in zip(places, map(visit, places), strict=True):
            if tally and room > 0:
                tallies[top][left] = tally
                room -= tally.densities.nbytes
        if turns and front - turns[0] * lag + TILE >= height and (turns[0] == passes - 1 or _settled(maps)):
            return maps_of(turns[0])[2], support
        front += TILE


def _carry_over(
    density: JointDensity, former: np.ndarray, current: np.ndarray, following: np.ndarray, top: int, everywhere: bool
) -> list[int]:
    """Start a row of tiles from its present labels. Returns the left edges of those near a pixel that has changed."""
    rows, band = density.square(top, 0, TILE)[0], density.window(top, 0, TILE)[0]
    following[rows] = current[rows]
    lefts = np.arange(0, density.shape[1], TILE)
    changed = np.flatnonzero((current[band] != former[band]).any(axis=0))
    near = changed.searchsorted(lefts) < changed.searchsorted(lefts + TILE + 2 * density.reach)
    return lefts[near | everywhere].tolist()


def _settled(maps: list[np.ndarray]) -> bool:
    return all(np.array_equal(maps[0], other) for other in maps[1:])


def _standing(density: JointDensity, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel's present label: a lower bound on its lead over every other, and its share of the density."""
    leads, support = np.ones(labels.shape), np.ones(labels.shape, np.float32)
    for top, left in itertools.product(*(range(0, side, TILE) for side in density.shape)):
        if tally := _count(density, labels, top, left):
            tile = density.square(top, left, TILE)
            is_own = tally.labels[:, None] == labels[tile].ravel()
            own, others = (tally.densities * is_own).sum(axis=0), tally.densities * ~is_own
            leads[tile] = (own - others.max(axis=0) - tally.tolerance).reshape(TILE, TILE)
            support[tile] = (own / np.maximum(own + others.sum(axis=0), 1)).reshape(TILE, TILE)
    leads[~density.votes] = np.inf
    return leads, support


def _sweep_in_place(density: JointDensity, labels: np.ndarray, passes: int) -> tuple[np.ndarray, np.ndarray]:
    """The paper's steps 1 to 3, in raster order. A pixel is counted only once changes may have used up its lead."""
    leads, _ = _standing(density, labels)
    reach = density.reach
    for _ in range(passes):
        before = labels.copy()
        for row in range(density.shape[0]):
            column, line = 0, leads[row + reach, reach:]
            while len(in_doubt := np.flatnonzero(line[column:] < _SURE_LEAD)):
                column += int(in_doubt[0])
                window, weights = density.window(row, column, 1), density.weights(row, column)
                around = labels[window]
                former = int(around[reach, reach])
                chosen, lead = choose_label(weights, around, former)
                if chosen != former:
                    # Weights are symmetric: this is what the change means to each neighbour, at worst.
                    leads[window] += weights * (2 * (around == chosen) - 1 - (around == former))
                    around[reach, reach] = chosen
                line[column] = lead
                column += 1
        if np.array_equal(before, labels):
            break
    return labels, _standing(density, labels)[1]
