"""An image's refined results as bytes for the store, so that other decisions or limits need no refining.

A line of JSON describes the arrays that follow it. Probabilities take room, and are whole only if `soft` wants them.
"""

import json
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regioncli.reports.tables import Row
from regioncli.results import Patch, RefinedObject, Refinement

_Part = tuple[list[Any], np.ndarray]


def refined_map(memo: bytes | None, soft: bool, refine: Callable[[], Refinement]) -> tuple[Refinement, bytes]:
    """The result in `memo` if it will do, else that of `refine`; and the memo to keep."""
    if memo and (parts := _unpack(memo, soft)):
        ((confidence, given_confidence), mask), (_, probability) = parts
        return Refinement(mask, confidence, probability, given_confidence), memo
    refined = refine()
    confidences = [float(refined.confidence), float(refined.given_confidence)]
    probability = refined.probability if soft else refined.probability[:0]
    return refined, _pack([(confidences, refined.mask), ([], probability)], soft)


def refined_objects(
    memo: bytes | None, soft: bool, refine: Callable[[], Sequence[RefinedObject]]
) -> tuple[Sequence[RefinedObject], bytes]:
    """The same for an image's objects."""
    if memo and (parts := _unpack(memo, soft)):
        return [RefinedObject(Patch(top, left, values), *sure) for (top, left, *sure), values in parts], memo
    found, parts = refine(), []
    for each in found:
        patch = each.probability
        facts = [int(patch.top), int(patch.left), float(each.confidence), float(each.given_confidence)]
        parts.append((facts, patch.values if soft else patch.values & np.uint8(128)))
    return found, _pack(parts, soft)


def volume_memo(row: Row, index: int, plane: np.ndarray, by_shift: bool) -> bytes:
    """Only what it takes to hold a volume back: its row, and the plane that changed most, by area or `by_shift`."""
    return _pack([([row, index, by_shift], plane)], soft=False)


def recalled_volume(memo: bytes | None, by_shift: bool) -> tuple[Row, int, np.ndarray] | None:
    if not memo:
        return None
    (((row, index, was_by_shift), plane),) = _unpack(memo, soft=False)
    return (row, index, plane) if was_by_shift or not by_shift else None


def _pack(parts: Sequence[_Part], soft: bool) -> bytes:
    head = {"soft": soft, "parts": [[facts, array.dtype.str, array.shape] for facts, array in parts]}
    packer = zlib.compressobj(zlib.Z_BEST_SPEED, strategy=zlib.Z_RLE)
    pixels = [packer.compress(array.tobytes()) for _, array in parts]
    return b"".join([json.dumps(head).encode(), b"\n", *pixels, packer.flush()])


def _unpack(memo: bytes, soft: bool) -> list[_Part]:
    line, _, packed = memo.partition(b"\n")
    head = json.loads(line)
    if soft and not head["soft"]:
        return []
    pixels, offset, parts = zlib.decompress(packed), 0, []
    for facts, dtype, shape in head["parts"]:
        parts.append((facts, np.ndarray(shape, dtype, pixels, offset)))
        offset += parts[-1][1].nbytes
    return parts
