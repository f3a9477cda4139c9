"""Make everything in this folder again, from the pictures that ship with scikit-image.

python sample_data/make_samples.py
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data
from skimage.segmentation import felzenszwalb

from regioncli.datasets import coco
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import Tag
from regioncli.datasets.patches import cropped
from regioncli.datasets.regions import Object, palette
from regioncli.datasets.shapes import merged

HERE = Path(__file__).parent
HEIGHT, WIDTH = 300, 400
FINE = 4  # shapes are drawn this much larger, so that edge pixels blend as in a photograph
FRAMES = 20
ROUGH_TOLERANCE = 3.0

# Quick polygons, as x, y pairs.
PHOTO_POLYGONS = {
    "astronaut": [
        (200, 8), (285, 20), (310, 90), (270, 165), (318, 222), (362, 280), (368, 348), (295, 400), (275, 511),
        (45, 511), (14, 440), (28, 290), (100, 205), (128, 148), (172, 140), (146, 85),
    ],
    "cell": [(428, 300), (476, 322), (498, 380), (468, 434), (412, 444), (368, 404), (364, 346)],
    "coffee": [
        (225, 14), (345, 12), (402, 75), (462, 160), (488, 255), (420, 355), (300, 396), (160, 362), (70, 262),
        (92, 130), (175, 62),
    ],
    "rocket": [(320, 118), (340, 150), (338, 290), (344, 405), (302, 405), (308, 280), (303, 152)],
}  # fmt: skip


def save(name: str, pixels: np.ndarray, palette: np.ndarray | None = None) -> None:
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    if palette is not None:
        picture.putpalette(palette[:, :3].tobytes())
    picture.save(HERE / name, optimize=True, quality=90, subsampling=0)


def smooth_noise(rng: np.random.Generator, cell: int) -> np.ndarray:
    coarse = rng.standard_normal((HEIGHT // cell + 2, WIDTH // cell + 2)).astype(np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def tinted(grey: np.ndarray, dark: tuple[int, ...], light: tuple[int, ...]) -> np.ndarray:
    """A grey texture in colour, at the size of a scene."""
    low, high = np.percentile(grey, [1, 99])
    shade = np.clip((grey[:HEIGHT, :WIDTH, None] - low) / (high - low), 0, 1)
    return (shade * light + (1 - shade) * dark).astype(np.float32)


def stretched(crop: np.ndarray) -> np.ndarray:
    return cv2.resize(crop, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC).astype(np.float32)


def coverage(*outlines: np.ndarray) -> np.ndarray:
    """How much of each pixel lies inside. An outline within another is a hole."""
    fine = np.zeros((HEIGHT * FINE, WIDTH * FINE), np.float32)
    cv2.fillPoly(fine, [np.rint(outline * FINE).astype(np.int32) for outline in outlines], 1.0)
    return cv2.resize(fine, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)


def around(x: float, y: float, radii: np.ndarray, turn: float = 0.0) -> np.ndarray:
    return np.column_stack([x + radii * np.cos(ANGLES + turn), y + radii * np.sin(ANGLES + turn)])


def pebble(rng: np.random.Generator, radius: float) -> np.ndarray:
    waves = (rng.uniform(0.1, 0.3) / order**1.3 * np.cos(order * ANGLES + rng.uniform(0, 7)) for order in range(2, 9))
    return radius * (1 + sum(waves))


def leaf(radius: float) -> np.ndarray:
    lobes = (1 + 0.3 * np.cos(8 * ANGLES)) * (1 + 0.05 * np.cos(24 * ANGLES))
    return radius * lobes * (1 + 0.45 * np.sin(ANGLES))


def composed(ground: np.ndarray, layers: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    for texture, share in layers:
        ground = ground + share[..., None] * (texture - ground)
    return ground


def photographed(rng: np.random.Generator, scene: np.ndarray, light: np.ndarray) -> np.ndarray:
    return np.clip(scene * (1 + 0.08 * light[..., None]) + rng.normal(0, 1.5, scene.shape), 0, 255).astype(np.uint8)


def roughened(rng: np.random.Generator, truth: np.ndarray, grow: int) -> np.ndarray:
    """Displaced unevenly, rounded off, and too loose or too tight by about `grow` pixels."""
    rows, columns = np.indices(truth.shape, np.float32)
    moved = cv2.remap(
        truth.astype(np.float32), columns + 3 * smooth_noise(rng, 50), rows + 3 * smooth_noise(rng, 50), 1
    )
    return cv2.GaussianBlur(moved, (0, 0), 4) > 0.5 - 0.09 * grow


def make_scenes(rng: np.random.Generator) -> None:
    lawn, gravel = (
        tinted(data.grass(), (25, 50, 15), (150, 180, 90)),
        tinted(data.gravel(), (55, 55, 60), (190, 185, 175)),
    )
    wall, fur = tinted(data.brick(), (110, 55, 40), (205, 170, 140)), stretched(data.chelsea()[:82, 140:290])
    wood, moss = stretched(data.coffee()[40:400, 480:]), tinted(data.grass().T, (40, 70, 20), (170, 190, 70))
    horse = cv2.resize((~data.horse()).astype(np.float32), (340, 279), interpolation=cv2.INTER_AREA)
    stones = [(85, 85, 52), (230, 70, 38), (325, 175, 50), (170, 205, 62)]
    scenes = {
        "horse": (lawn, fur, 2, [np.pad(horse, ((10, 11), (30, 30)))]),
        "leaf": (gravel, wood, -1, [coverage(around(200, 190, leaf(88), np.pi + 0.3))]),
        "pebbles": (lawn, gravel, 3, [coverage(around(x, y, pebble(rng, radius))) for x, y, radius in stones]),
        "wreath": (wall, moss, 2, [coverage(*(around(200, 150, pebble(rng, radius)) for radius in (115, 52)))]),
    }
    pages = []
    for number, (name, (ground, texture, grow, shares)) in enumerate(scenes.items()):
        save(
            f"images/{name}.jpg",
            photographed(rng, composed(ground, [(texture, s) for s in shares]), smooth_noise(rng, 150)),
        )
        rough = [roughened(rng, share >= 0.5, grow) for share in shares]
        save(f"truth/{name}.png", np.max(shares, axis=0) >= 0.5)
        save(f"masks/{name}.png", np.any(rough, axis=0))
        segments = felzenszwalb(np.asarray(Image.open(HERE / f"images/{name}.jpg")), scale=30, sigma=0.6, min_size=4)
        save(f"labels/{name}.png", segments.astype(np.uint16) + 1)
        found = [Object(Tag("", name, number), cropped(mask)) for mask in rough]
        pages.append(
            coco.FORMAT.new_page(
                f"{name}.jpg", Canvas((HEIGHT, WIDTH), (HEIGHT, WIDTH), tolerance=ROUGH_TOLERANCE), found
            )
        )
    (HERE / "instances.json").write_bytes(
        coco.FORMAT.create(pages, merged(*(page.categories for page in pages))) + b"\n"
    )


def make_photos() -> None:
    for name, corners in PHOTO_POLYGONS.items():
        photo = getattr(data, name)()
        save(f"photos/images/{name}.jpg", photo)
        save(f"photos/masks/{name}.png", cv2.fillPoly(np.zeros(photo.shape[:2], np.uint8), [np.array(corners)], 255))


def make_clip(rng: np.random.Generator) -> None:
    """A leaf turns and drifts across a stone that rolls the other way, while the camera pans."""
    stone_radii, light = pebble(rng, 42), smooth_noise(rng, 150)
    skins = tinted(data.gravel(), (90, 95, 110), (215, 215, 225)), stretched(data.coffee()[40:400, 480:])
    lawn = cv2.GaussianBlur(data.grass(), (0, 0), 1.0)
    for frame in range(FRAMES):
        poses = (290 - 7 * frame, 195 - frame, -0.04 * frame), (95 + 9 * frame, 120 + frame, 3.0 + 0.03 * frame)
        layers, ids = [], np.zeros((HEIGHT, WIDTH), np.uint8)
        for number, ((x, y, turn), skin, radii) in enumerate(
            zip(poses, skins, (stone_radii, leaf(42)), strict=True), 1
        ):
            move = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), -np.degrees(turn), 1)
            move[:, 2] += x - WIDTH / 2, y - HEIGHT / 2
            layers.append((cv2.warpAffine(skin, move, (WIDTH, HEIGHT)), coverage(around(x, y, radii, turn))))
            ids[layers[-1][1] >= 0.5] = number
        scene = composed(tinted(np.roll(lawn, -2 * frame, axis=1), (25, 50, 15), (130, 165, 80)), layers)
        save(f"clip/frames/{frame:03}.jpg", photographed(rng, scene, light))
        for name in [f"truth/{frame:03}"] + ["first"] * (frame == 0):
            save(f"clip/{name}.png", ids, palette())


if __name__ == "__main__":
    make_photos()
    make_scenes(np.random.default_rng(1))
    make_clip(np.random.default_rng(2))
