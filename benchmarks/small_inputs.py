"""Small made-up inputs for the robustness checks and the tests."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

HEIGHT, WIDTH = 64, 96


def disc_region(shift: int = 0, radius: int = 18) -> np.ndarray:
    rows, columns = np.indices((HEIGHT, WIDTH))
    return np.hypot(rows - 29, columns - 40 - shift) < radius


def disc_image(seed: int = 0) -> np.ndarray:
    """A noisy red disc on noisy green, off centre so that no turn or flip maps it onto itself."""
    colors = np.where(disc_region()[..., None], (200, 40, 40), (50, 160, 70))
    return np.random.default_rng(seed).normal(colors, 8).clip(0, 255).astype(np.uint8)


def rough_disc() -> np.ndarray:
    """The disc's mask, three pixels off, as 0 and 255."""
    return disc_region(3) * np.uint8(255)


def encoded(pixels: np.ndarray | Image.Image, suffix: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    if suffix == ".npy":
        np.save(buffer, pixels)
    elif suffix == ".tif":
        tifffile.imwrite(buffer, pixels, **options)
    else:
        image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
        image.save(buffer, Image.registered_extensions()[suffix], **options)
    return buffer.getvalue()


def save(path: Path, pixels: np.ndarray | Image.Image, **options: object) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(pixels, path.suffix.lower(), **options))
    return path


def write_pairs(folder: Path, count: int) -> tuple[Path, Path]:
    """`count` discs in `folder`/images, with their rough masks in `folder`/masks."""
    images, masks = folder / "images", folder / "masks"
    images.mkdir(parents=True)
    masks.mkdir()
    pictures, mask = (
        [encoded(disc_image(seed), ".png") for seed in range(min(count, 16))],
        encoded(rough_disc(), ".png"),
    )
    for index in range(count):
        (images / f"{index}.png").write_bytes(pictures[index % len(pictures)])
        (masks / f"{index}.png").write_bytes(mask)
    return images, masks


def oversized_png(side: int = 100_000) -> bytes:
    """A small PNG whose header claims `side` pixels each way."""
    data = encoded(rough_disc(), ".png")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
