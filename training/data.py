"""The public data of manifest.toml, read as it is needed, and the part of each set that is held back for validation."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

MANIFEST = tomllib.loads(Path(__file__).with_name("manifest.toml").read_text())
Labelled = tuple[np.ndarray, np.ndarray]
_HELD_BACK = 25
"""One in so many images."""


@dataclass(frozen=True)
class Pair:
    image: Path
    truth: Path

    @property
    def key(self) -> str:
        return f"{self.image.parent.name}-{self.image.stem}"

    def read(self) -> Labelled:
        """8-bit RGB, and the ground truth as it is stored."""
        image = cv2.imread(str(self.image), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        truth = cv2.imread(str(self.truth), cv2.IMREAD_ANYDEPTH)
        if truth.shape != image.shape[:2]:  # a few of DUTS
            truth = cv2.resize(truth, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB), truth


class Photographs(Sequence):
    """Images with boolean ground truth."""

    def __init__(self, pairs: list[Pair]) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> Labelled:
        image, truth = self.pairs[index % len(self.pairs)].read()
        return image, truth > 127

    def any(self, rng: Generator) -> Labelled:
        return self[rng.integers(len(self))]


def _pairs(images: Path, truth: Path) -> list[Pair]:
    found = (Pair(path, truth / f"{path.stem}.png") for path in sorted(images.iterdir()))
    return [pair for pair in found if pair.truth.exists()]


def _part(pairs: list[Pair], held_back: bool) -> list[Pair]:
    return [pair for index, pair in enumerate(pairs) if (index % _HELD_BACK == 0) == held_back]


def _cached(path: Path, ids) -> Path:
    """A map of ids as one PNG, since the sets store them in slower ways."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path.with_suffix(".part.png")), ids().astype(np.uint16))
        path.with_suffix(".part.png").replace(path)
    return path


def _clothing(data: Path, cache: Path) -> list[Pair]:
    from scipy.io import loadmat

    root = data / MANIFEST["clothing"]["folder"]
    return [
        Pair(
            root / "photos" / f"{path.stem}.jpg",
            _cached(cache / "clothing" / f"{path.stem}.png", lambda path=path: loadmat(path)["groundtruth"]),
        )
        for path in sorted((root / "annotations/pixel-level").glob("*.mat"))
    ]


def _nuclei(data: Path, cache: Path) -> list[Pair]:
    def instances(folder: Path) -> np.ndarray:
        ids = None
        for number, path in enumerate(sorted((folder / "masks").glob("*.png")), 1):
            mask = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            ids = np.zeros(mask.shape, np.uint16) if ids is None else ids
            ids[mask > 127] = number
        return ids

    scored = tuple(path.stem for path in (data / MANIFEST["nuclei"]["except"]).iterdir())
    return [
        Pair(
            next((folder / "images").glob("*.png")),
            _cached(cache / "nuclei" / f"{folder.name}.png", lambda folder=folder: instances(folder)),
        )
        for folder in sorted((data / MANIFEST["nuclei"]["folder"]).iterdir())
        if not folder.name.startswith(scored)
    ]


def sequence_names(data: Path, held_back: bool = False) -> list[str]:
    """The DAVIS sequences. Every third is held back."""
    names = sorted(path.name for path in (data / MANIFEST["davis"]["folder"] / "frames").iterdir())
    return [name for index, name in enumerate(names) if (index % 3 == 1) == held_back]


@dataclass(frozen=True)
class Corpus:
    """`clothing`, `micrographs` and `segmented` hold ids. `cache` also has the weak segmenter's answers."""

    photographs: Photographs
    sequences: list[Photographs]
    clothing: list[Pair]
    micrographs: list[Pair]
    segmented: list[Pair]
    cache: Path

    @classmethod
    def find(cls, data: Path, cache: Path, held_back: bool = False) -> "Corpus":
        duts, bsds, davis = (data / MANIFEST[name]["folder"] for name in ("duts", "bsds", "davis"))
        train, test = (
            _pairs(duts / part / f"{part}-Image", duts / part / f"{part}-Mask") for part in ("DUTS-TR", "DUTS-TE")
        )
        sequences = [
            _pairs(davis / "frames" / name, davis / "truth" / name) for name in sequence_names(data, held_back)
        ]
        return cls(
            Photographs(_part(test, True) if held_back else train + _part(test, False)),
            [Photographs(pairs) for pairs in sequences],
            _part(_clothing(data, cache), held_back),
            _part(_nuclei(data, cache), held_back),
            _part(_pairs(bsds / "images", bsds / "truth"), held_back),
            cache,
        )

    def answer_path(self, pair: Pair) -> Path:
        return self.cache / "answers" / f"{pair.key}.png"

    def box_answer_path(self, pair: Pair) -> Path:
        return self.cache / "box-answers" / f"{pair.key}.png"

    def regions_path(self, pair: Pair) -> Path:
        return self.cache / "regions" / f"{pair.key}.png"

    @cached_property
    def model_labelled(self) -> list[Pair]:
        """The photographs whose other regions the teacher has found."""
        pairs = (Pair(pair.image, self.regions_path(pair)) for pair in self.photographs.pairs)
        return [pair for pair in pairs if pair.truth.exists()]

    @cached_property
    def box_prompted(self) -> list[Pair]:
        """The photographs whose object the teacher has cut out from its box."""
        return [pair for pair in self.photographs.pairs if self.box_answer_path(pair).exists()]
