"""The public data that the networks are fitted on, and the parts of it that are held back."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]


def _read(image: Path, truth: Path) -> Labelled:
    return cv2.cvtColor(cv2.imread(str(image)), cv2.COLOR_BGR2RGB), cv2.imread(str(truth), cv2.IMREAD_ANYDEPTH)


def _read_all(images: list[Path], truth: Path) -> list[Labelled]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_read, images, [truth / f"{path.stem}.png" for path in images]))


def photographs(data: Path, held_back: bool = False) -> list[Labelled]:
    """DUTS-TR with boolean truth. Every fourteenth photograph is held back for tuning."""
    paths = sorted((data / "stills/duts/images").iterdir())
    chosen = [path for index, path in enumerate(paths) if (index % 14 == 0) == held_back]
    pairs = _read_all(chosen, data / "stills/duts/truth")
    return [(image, truth > 0) for image, truth in pairs if image.shape[:2] == truth.shape and truth.mean() > 2]


@dataclass(frozen=True)
class Stills:
    """`micrographs` (every second of the nuclei; the others are for checking) and `segmented` (BSDS) hold ids."""

    photographs: list[Labelled]
    micrographs: list[Labelled]
    segmented: list[Labelled]
    frames: list[Labelled]

    @classmethod
    def read(cls, data: Path) -> "Stills":
        nuclei, bsds = data / "stills/nuclei", data / "labels/bsds"
        return cls(
            photographs(data),
            _read_all(sorted((nuclei / "images").iterdir())[::2], nuclei / "truth_instances"),
            _read_all(sorted((bsds / "images").iterdir()), bsds / "truth"),
            [frame for name in sequence_names(data) for frame in sequence(data, name, every=8) if frame[1].any()],
        )


def sequence_names(data: Path, held_back: bool = False) -> list[str]:
    """The DAVIS sequences. Every third is held back from all but the trackers that ship."""
    names = sorted(path.name for path in (data / "video/davis/frames").iterdir())
    return [name for index, name in enumerate(names) if (index % 3 == 1) == held_back]


def sequence(data: Path, name: str, every: int = 1) -> list[Labelled]:
    frames = sorted((data / "video/davis/frames" / name).iterdir())[::every]
    return [(image, truth > 0) for image, truth in _read_all(frames, data / "video/davis/truth" / name)]
