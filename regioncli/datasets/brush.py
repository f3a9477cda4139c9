"""Label Studio's brush: an RGBA image, run-length coded bit by bit as in thi.ng's rle-pack. Alpha is the mask."""

from collections.abc import Sequence

import numpy as np

from regioncli.datasets.model import Size

_CHANNELS = 4
_LENGTH_BITS = (3, 4, 8, 16)  # the sizes that a run's length may have, as the editor writes them


def decode_brush(packed: Sequence[int], size: Size) -> np.ndarray:
    """The boolean mask: where the stroke has more than half of its full opacity."""
    numbers = np.asarray(packed, float)
    if numbers.ndim != 1 or not np.isin(numbers, range(256)).all():
        raise ValueError("its brush is not a list of bytes")
    bits, at = np.unpackbits(numbers.astype(np.uint8)), 0
    text = (bits + ord("0")).tobytes()

    def read(count: int) -> int:
        nonlocal at
        if (at := at + count) > len(text):
            raise ValueError("its brush's run lengths are cut short")
        return int(text[at - count : at], 2)

    total, value_bits = read(32), read(5) + 1
    length_bits = [read(4) + 1 for _ in _LENGTH_BITS]
    if total != _CHANNELS * size[0] * size[1] or value_bits > 8:
        raise ValueError(f"its brush has {total // _CHANNELS} pixels, not those of {size[1]} x {size[0]} in RGBA bytes")
    alpha, start = np.zeros(size[0] * size[1], np.uint8), 0
    while start < total:
        repeats = read(1)
        length = 1 + read(length_bits[read(2)])
        pixels = slice(start // _CHANNELS, (start + length) // _CHANNELS)
        if repeats:
            alpha[pixels] = read(value_bits)
        else:
            read(length * value_bits)
            values = bits[at - length * value_bits : at].reshape(length, value_bits)
            alpha[pixels] = values[(-1 - start) % _CHANNELS :: _CHANNELS] @ (1 << np.arange(value_bits)[::-1])
        start += length
    return (alpha > alpha.max() // 2).reshape(size)


def encode_brush(mask: np.ndarray) -> list[int]:
    flat, longest = mask.ravel(), 2 ** _LENGTH_BITS[-1] // _CHANNELS
    starts = np.union1d(np.flatnonzero(flat[1:] != flat[:-1]) + 1, np.arange(0, flat.size, longest))
    fields = [f"{_CHANNELS * flat.size:032b}{8 - 1:05b}", *(f"{bits - 1:04b}" for bits in _LENGTH_BITS)]
    for length, inside in zip(np.diff(starts, append=flat.size).tolist(), flat[starts].tolist(), strict=True):
        extra = _CHANNELS * length - 1
        choice = next(index for index, bits in enumerate(_LENGTH_BITS) if extra < 2**bits)
        fields.append(f"1{choice:02b}{extra:0{_LENGTH_BITS[choice]}b}{255 * inside:08b}")
    return np.packbits(np.frombuffer("".join(fields).encode(), np.uint8) - ord("0")).tolist()
