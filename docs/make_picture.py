"""Draw the README's picture: python docs/make_picture.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import regioncli

ROOT = Path(__file__).parents[1]
SAMPLES = (("photos/", "astronaut"), ("photos/", "coffee"), ("", "horse"))
HEIGHT, GROUND = 250, (245, 245, 245)


def pair(folder: str, name: str) -> np.ndarray:
    """What the rough mask cuts out, above what the refined one does."""
    image = np.asarray(Image.open(ROOT / f"sample_data/{folder}images/{name}.jpg"))
    rough = np.asarray(Image.open(ROOT / f"sample_data/{folder}masks/{name}.png")) > 0
    cuts = [np.where(mask[..., None], image, np.uint8(GROUND)) for mask in (rough, regioncli.refine(image, rough).mask)]
    size = round(HEIGHT * image.shape[1] / image.shape[0]), HEIGHT
    return np.vstack([Image.fromarray(cut).resize(size, Image.Resampling.LANCZOS) for cut in cuts])


if __name__ == "__main__":
    Image.fromarray(np.hstack([pair(*sample) for sample in SAMPLES])).save(ROOT / "docs/before-after.jpg", quality=90)
