"""The parts of PNG that Pillow does not do."""

import struct
import zlib

import numpy as np

_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_PALETTE_TYPE = 3
_FILTER_UP = 2


def without_packed_notes(data: bytes) -> bytes:
    """A PNG, verified, less its compressed text and colour profile.

    Editors leave megabytes of history there, which Pillow refuses. It also decodes pixels without their checksum.
    """
    view, start, name = memoryview(data), 8, b""
    kept = [view[:start]]
    while name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, start)
        chunk = view[start : start + length + 12]
        if len(chunk) < length + 12 or zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            raise ValueError(f"no right checksum after byte {start}")
        keyword, _, rest = bytes(chunk[8:92]).partition(b"\0")
        packed = name in (b"zTXt", b"iCCP") or (name == b"iTXt" and rest.startswith(b"\1"))
        if not packed or keyword == b"Raw profile type exif":
            kept.append(chunk)
        start += len(chunk)
    return b"".join(kept)


def encode_png(pixels: np.ndarray, palette: np.ndarray | None = None, bits: int | None = None) -> bytes:
    """Encode bool, uint8 or uint16 pixels of 1 to 4 bands. `palette` is (entries, 4) RGBA; `bits` narrows uint8.

    No library writes every depth and colour type, and those that come close try every filter on every row, which takes
    several times longer than the one filter that suits masks.
    """
    height, width = pixels.shape[:2]
    color_type = _COLOR_TYPES[pixels[0, 0].size] if palette is None else _PALETTE_TYPE
    if pixels.dtype == bool or bits == 1:
        bits, rows = 1, np.packbits(pixels, axis=1)
    elif bits in (2, 4):
        groups = np.pad(pixels, ((0, 0), (0, -width % (8 // bits)))).reshape(height, -1, 8 // bits)
        rows = np.bitwise_or.reduce([groups[..., index] << 8 - bits * (index + 1) for index in range(8 // bits)])
    else:
        bits = 8 * pixels.itemsize
        rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    lines = np.empty((height, rows.shape[1] + 1), np.uint8)
    lines[:, 0], lines[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    chunks = {b"IHDR": struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, 0)}
    if palette is not None:
        chunks[b"PLTE"] = palette[:, :3].tobytes()
        if alphas := palette[:, 3].tobytes().rstrip(b"\xff"):
            chunks[b"tRNS"] = alphas
    chunks |= {b"IDAT": deflate.compress(lines.data) + deflate.flush(), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(name)))
        for name, data in chunks.items()
    )
