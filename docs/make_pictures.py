"""Draw the pictures of the README and the guides: python docs/make_pictures.py. It needs the extra `learn`."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import regioncli

DOCS, SAMPLES = Path(__file__).parent, Path(__file__).parents[1] / "sample_data"
HEIGHT, GROUND = 250, (245, 245, 245)
COLORS = (255, 220, 0), (0, 230, 255)


def read(name: str) -> np.ndarray:
    return np.asarray(Image.open(SAMPLES / name))


def scaled(image: np.ndarray, method: Image.Resampling = Image.Resampling.LANCZOS) -> np.ndarray:
    return np.array(Image.fromarray(image).resize((round(HEIGHT * image.shape[1] / image.shape[0]), HEIGHT), method))


def outlined(image: np.ndarray, masks: Sequence[np.ndarray], caption: str) -> np.ndarray:
    panel = scaled(image)
    for mask, color in zip(masks, COLORS, strict=False):
        inside = np.uint8(scaled(np.uint8(mask) * 255, Image.Resampling.BICUBIC) > 127)
        cv2.drawContours(panel, cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, color, 2)
    panel[:26], panel[:, -3:] = GROUND, GROUND
    return cv2.putText(panel, caption, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (20, 20, 20), 1, cv2.LINE_AA)


def before_after() -> list[np.ndarray]:
    """What each rough mask cuts out, above what the refined one does."""
    panels = []
    for folder, name in ("photos/", "astronaut"), ("photos/", "coffee"), ("", "horse"):
        image, rough = read(f"{folder}images/{name}.jpg"), read(f"{folder}masks/{name}.png") > 0
        masks = rough, regioncli.refine(image, rough).mask
        panels.append(np.vstack([scaled(np.where(mask[..., None], image, np.uint8(GROUND))) for mask in masks]))
    return panels


def time_lapse() -> list[np.ndarray]:
    """Two drawn cells, of which one swells and one fades."""
    rng, (rows, columns), frames, truths = np.random.default_rng(0), np.indices((160, 160)), [], []
    for time in range(31):
        first = np.hypot((columns - 48 - 0.4 * time) / 1.2, rows - 66) < 15 + 0.4 * time
        second = np.hypot(columns - 122, (rows - 120 + 0.8 * time) / 1.3) < 17
        glow = cv2.GaussianBlur(150.0 * first + (170 - 1.5 * time) * second, (0, 0), 1.5)
        frames.append(np.uint8(rng.poisson(glow + 15).clip(0, 255)))
        truths.append(np.uint8(first + 2 * second))
    results, panels = list(regioncli.track_roi(frames, truths[0])), []
    for time in range(0, len(frames), 10):
        masks = [results[time].mask == number for number in (1, 2)]
        caption = f"frame {time}: areas {masks[0].sum()}, {masks[1].sum()}"
        panels.append(outlined(np.dstack([frames[time]] * 3), masks, caption))
    return panels


def learning() -> list[np.ndarray]:
    """Drawn stains, whose outline by convention has a margin of eight pixels."""
    rng, images, truths, roughs = np.random.default_rng(0), [], [], []
    for _ in range(11):
        noise = cv2.resize(rng.normal(0, 5, (6, 6)), (128, 128), interpolation=cv2.INTER_CUBIC)
        stain = np.hypot(*np.ogrid[-64:64, -64:64]) + noise < 28
        image = np.where(stain[..., None], (110, 70, 40), (150, 155, 160)) + rng.normal(0, 9, (128, 128, 1))
        distance = cv2.distanceTransform(np.uint8(~stain), cv2.DIST_L2, 5)
        images.append(np.uint8(image.clip(0, 255)))
        truths.append(distance <= 8)
        roughs.append(np.roll(distance <= 4, rng.integers(-4, 5, 2), (0, 1)))
    weights = regioncli.learn(images[1:], truths[1:], rough=roughs[1:], effort=0.2).weights
    default, learnt = (regioncli.refine(images[0], roughs[0], weights=each).mask for each in (None, weights))
    masks = {"given": roughs[0], "default weights": default, "after ten examples": learnt, "the convention": truths[0]}
    return [outlined(images[0], [mask], caption) for caption, mask in masks.items()]


if __name__ == "__main__":
    for draw in before_after, time_lapse, learning:
        Image.fromarray(np.hstack(draw())).save(DOCS / f"{draw.__name__.replace('_', '-')}.jpg", quality=85)
