"""Clean a label map against its image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regioncli.bands import as_bands
from regioncli.errors import InputError
from regioncli.labels.classes import remove_specks
from regioncli.labels.graph import RegionGraph, perceptual_colors
from regioncli.labels.kinds import FEWEST_LABELS, is_over_segmentation, is_picture
from regioncli.labels.mean_shift import segment_by_mean_shift
from regioncli.labels.merging import merge_regions
from regioncli.labels.pieces import VOID, find_pieces, heaviest, paint
from regioncli.labels.vote import LocalVote
from regioncli.mask_kinds import interpret
from regioncli.refining.paper import refine_by_kde
from regioncli.refining.ranks import rank_ids
from regioncli.results import MaskResult
from regioncli.settings import choose
from regioncli.settings.labels import METHODS, CleaningSettings

_SHARE_OF_LABELS_LEFT = 0.14
_VOTES = 2


@dataclass(frozen=True)
class Resegmentation(MaskResult):
    """`mask` is the cleaned map, and `start` the one that it was made from. The counts leave the void out.

    `kind` says whether the labels were taken for "regions" or "classes"; it is None for the paper's rule, which
    treats both alike. Regions are counted as 8-connected pieces. Renumbering does not count as changing a pixel.
    """

    start: np.ndarray
    kind: str | None
    labels_before: int
    labels_after: int
    regions_before: int
    regions_after: int
    pixels_changed: int


def resegment_labels(
    image: np.ndarray,
    labels: np.ndarray | None = None,
    *,
    method: str = "adaptive",
    ignore: int | None = None,
    relabel: bool = False,
    **options: Any,
) -> Resegmentation:
    """Join specks to their neighbours and put boundaries on the image's edges, keeping small regions that stand out.

    `image` is (height, width[, bands]) of any numeric type. `labels` is a (height, width) map of ids, which come back
    in their own type; without it, the start is a Mean Shift segmentation. Pixels of the id `ignore` neither vote nor
    change. `relabel` renumbers the other ids from 1. `options` are the fields of `settings.labels.METHODS[method]`.
    """
    settings = choose(METHODS, method, options)
    image = as_bands(image)
    if labels is None:
        start, ignore = _at_least_16_bits(segment_by_mean_shift(perceptual_colors(image))), None
    else:
        start = _checked(labels, image)
    void = None if ignore is None else start == ignore
    pieces, piece_ids = find_pieces(start, void)
    if is_picture(pieces, piece_ids):
        raise InputError("it looks like a photograph, not a map of ids; give the image first and its labels second")

    cleaned, kind = start.copy(), None
    if not isinstance(settings, CleaningSettings):
        cleaned, _ = refine_by_kde(image, start, settings, void)
    elif len(piece_ids):
        over_segmented = settings.labels_kind == "auto" and (labels is None or settings.regions is not None)
        kind = "regions" if over_segmented else settings.labels_kind
        ids, owners = np.unique(piece_ids, return_inverse=True)
        ranks, kind = _clean(perceptual_colors(image), pieces, owners, kind, settings.regions)
        np.copyto(cleaned, ids[ranks], where=ranks != VOID)

    _, ids_left = find_pieces(cleaned, void)
    return Resegmentation(
        _renumbered(cleaned, ignore) if relabel or labels is None else cleaned,
        start,
        kind,
        labels_before=len(np.unique(piece_ids)),
        labels_after=len(np.unique(ids_left)),
        regions_before=len(piece_ids),
        regions_after=len(ids_left),
        pixels_changed=int(np.count_nonzero(cleaned != start)),
    )


def _checked(labels: np.ndarray, image: np.ndarray) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != image.shape[:2] or labels.dtype.kind not in "buif":
        raise InputError(
            f"the labels are {labels.dtype} of shape {labels.shape}; give one id a pixel, of shape {image.shape[:2]}"
        )
    interpret(labels, "ids")  # refuses fractions and photographs
    return labels


def _clean(
    colors: np.ndarray, pieces: np.ndarray, owners: np.ndarray, kind: str, count: int | None
) -> tuple[np.ndarray, str]:
    """The cleaned map of the ids' ranks, and the kind that it was taken for. `owners` has each piece's rank."""
    labels = int(owners.max()) + 1
    if kind == "regions" or (kind == "auto" and labels >= FEWEST_LABELS):
        graph = RegionGraph.build(colors, pieces)
        if kind == "regions" or is_over_segmentation(graph, owners):
            leaders = merge_regions(graph, count or max(1, int(_SHARE_OF_LABELS_LEFT * labels)), count is not None)
            vote = LocalVote(colors)
            regions = vote.reconnect(vote.settle(paint(leaders, pieces), _VOTES))
            return paint(_own_ids(owners, np.bincount(leaders, graph.areas, len(owners))), regions), "regions"
    return remove_specks(colors, pieces, owners), "classes"


def _own_ids(owners: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Where two pieces of one id both lead a region, give the smaller region an id that has fallen vacant."""
    leaders = np.flatnonzero(areas)
    second = np.delete(leaders, heaviest(owners[leaders], areas[leaders]))
    vacant = np.setdiff1d(owners, owners[leaders])[: len(second)]
    owners = owners.copy()
    owners[second[: len(vacant)]] = vacant
    return owners


def _renumbered(labels: np.ndarray, void: int | None) -> np.ndarray:
    """Number the ids from 1 in ascending order. The void keeps its value, which no other id is given."""
    ids, ranks = rank_ids(labels)
    is_void = ids == void
    numbers = np.cumsum(~is_void)
    if void is not None:
        numbers += 0 < void <= numbers[-1] and numbers >= void
        numbers[is_void] = ids[is_void]
    fits = labels.dtype.kind in "iu" and numbers.max() <= np.iinfo(labels.dtype).max
    return numbers.astype(labels.dtype if fits else np.result_type(labels.dtype, np.min_scalar_type(numbers.max())))[
        ranks
    ]


def _at_least_16_bits(labels: np.ndarray) -> np.ndarray:
    return labels.astype(np.promote_types(np.uint16, np.min_scalar_type(labels.max())))
