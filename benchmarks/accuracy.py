"""The accuracy of `refine`, its harm and the honesty of its confidence, on data that it was not trained on.

    python -m benchmarks.accuracy DATA [--rough FOLDER] [--deep] [--weights FOLDER] [--only NAME ...]

docs/benchmarks.md describes DATA. A set's own rough masks are its folders rough*. For the other sets they are
FOLDER/<set>/<kind>/<stem>.png if given, else generated here, with a fixed seed.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image
from pycocotools import mask as coco_masks
from scipy import ndimage
from scipy.stats import spearmanr

from benchmarks.measuring import print_header, print_row
from regioncli.geometry import bounds, painted
from regioncli.learning.rough_masks import KINDS
from regioncli.metrics import confusion, iou, iou_by_class
from regioncli.networks import Weights
from regioncli.refining.api import refine, refine_patches
from regioncli.refining.confidence import HARM
from regioncli.refining.volumes import refine_volume
from regioncli.results import Patch, RefinedObject, Refinement
from regioncli.threads import map_in_threads

USUAL = ("coarse", "polygon", "loose", "tight", "warped", "close")
OTHER = ("skin", "mri", "cracks", "blood", "plants")


@dataclass(frozen=True)
class Case:
    """`rough` and `truth` are uint8; 128 in the ground truth is not scored."""

    image: Path
    kind: str
    rough: np.ndarray
    truth: np.ndarray

    def iou(self, mask: np.ndarray) -> float:
        return iou(self.truth > 128, mask & (self.truth != 128))

    def outcome(self, mask: np.ndarray, result: Refinement | RefinedObject) -> "Outcome":
        ious = self.iou(self.rough > 127), self.iou(mask)
        return Outcome(self, mask, *ious, result.confidence, result.given_confidence)


@dataclass(frozen=True)
class Outcome:
    case: Case
    mask: np.ndarray
    before: float
    after: float
    confidence: float
    given_confidence: float


def grey(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def _rgb(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def cases(folder: Path, kinds: tuple[str, ...], given: Path | None, part: slice = slice(None)) -> list[Case]:
    found, rng = [], np.random.default_rng(0)
    for image in sorted((folder / "images").iterdir())[part]:
        name = f"{image.stem}.png"
        truth = grey(folder / "truth" / name)
        inside = truth > 128
        for kind in kinds:
            if kind.startswith("rough_"):
                rough = grey(folder / kind / name) if (folder / kind / name).exists() else None
            elif kind == "box":
                rough = _box_of(inside)
            elif given and kind != "exact":
                rough = grey(given / folder.name / kind / name)
            else:
                rough = KINDS[kind](rng, inside, float(np.sqrt(inside.sum()))) * np.uint8(255)
            if rough is not None and rough.max() > 127:
                found.append(Case(image, kind, rough, truth))
    return found


def _box_of(mask: np.ndarray) -> np.ndarray:
    box = np.zeros(mask.shape, np.uint8)
    box[bounds(mask)] = 255
    return box


def _as_patch(mask: np.ndarray) -> Patch:
    return Patch.at(bounds(mask), mask[bounds(mask)])


def _whole(patch: Patch, shape: tuple[int, ...]) -> np.ndarray:
    return painted([patch], (slice(0, shape[0]), slice(0, shape[1]))) > 127


def outcome(options: dict, case: Case) -> Outcome:
    if case.kind == "box":
        result = refine_patches(_rgb(case.image), [_as_patch(case.rough > 0)], boxes=[True], **options)[0]
        mask = _whole(result.probability, case.rough.shape)
    else:
        result = refine(_rgb(case.image), case.rough, **options)
        mask = result.mask > 0
    return case.outcome(mask, result)


def pieces_and_holes(mask: np.ndarray) -> int:
    return len(cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def summary(outcomes: list[Outcome]) -> list[str]:
    before, after, confidence, given = np.array(
        [(o.before, o.after, o.confidence, o.given_confidence) for o in outcomes]
    ).T
    pieces = sum(pieces_and_holes(o.mask) for o in outcomes) / sum(
        pieces_and_holes(o.case.truth > 128) for o in outcomes
    )
    is_exact = before.min() == 1
    return [
        f"{before.mean():.3f}",
        f"{after.mean():.4f}",
        "" if is_exact else f"{(1 - after.mean()) / (1 - before.mean()):.3f}",
        f"{np.mean(after < before - HARM):.1%}",
        f"{pieces:.2f}",
        *(
            "" if is_exact else f"{np.mean(said - true):+.3f}, {spearmanr(said, true).statistic:.2f}"
            for said, true in ((confidence, after), (given, before))
        ),
    ]


def draw_worst(outcomes: list[Outcome], path: Path) -> None:
    """The twelve that lost most: the ground truth in green, the mask as given in blue, the result in red."""
    tiles = []
    for each in sorted(outcomes, key=lambda each: each.after - each.before)[:12]:
        masks = each.case.truth > 128, each.case.rough > 127, each.mask
        window = tuple(slice(max(side.start - 20, 0), side.stop + 20) for side in bounds(np.logical_or.reduce(masks)))
        tile = cv2.resize(_rgb(each.case.image)[window][..., ::-1], (440, 360))
        for mask, color in zip(masks, ((0, 255, 0), (255, 120, 0), (0, 0, 255)), strict=True):
            scaled = cv2.resize(np.float32(mask[window]), (440, 360)) > 0.5
            cv2.drawContours(tile, cv2.findContours(scaled.view(np.uint8), cv2.RETR_LIST, 1)[0], -1, color)
        caption = f"{each.case.kind} {each.before:.3f} to {each.after:.3f} ({each.confidence:.2f})"
        tiles.append(cv2.putText(tile, caption, (4, 16), 0, 0.55, (0, 255, 255)))
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.vstack([np.hstack(tiles[row : row + 4]) for row in range(0, len(tiles) - 3, 4)]))


def single_masks(data: Path, rough: Path | None) -> Iterator[tuple[str, partial]]:
    ecssd, sod, nuclei = (data / "stills" / name for name in ("ecssd", "sod", "nuclei"))
    yield "sod", partial(cases, sod, tuple(sorted(path.name for path in sod.glob("rough_*"))), None)
    yield "ecssd-sam", partial(cases, ecssd, ("rough_sam",), None)
    for name, kinds in {
        "ecssd": USUAL,
        "ecssd-lassos": ("lasso",),
        "ecssd-boxes": ("box",),
        "ecssd-truth": ("exact",),
    }.items():
        yield name, partial(cases, ecssd, kinds, rough)
    yield "nuclei", partial(cases, nuclei, USUAL, rough, slice(1, None, 2))  # the starting weights saw the others
    for name in OTHER:
        yield name, partial(cases, data / "other" / name, USUAL, rough)
        yield f"{name}-truth", partial(cases, data / "other" / name, ("exact",), None)


def drawn_polygons(folder: Path, options: dict) -> list[Outcome]:
    """People's polygons refined, and made anew from their boxes."""
    coco = json.loads((folder / "instances.json").read_text())
    scores, from_boxes, new_specks, new_overlaps = [], [], 0, 0
    for entry in coco["images"]:
        path, shape = folder / "images" / entry["file_name"], (entry["height"], entry["width"])
        own = [each for each in coco["annotations"] if each["image_id"] == entry["id"] and not each["iscrowd"]]
        runs = (coco_masks.merge(coco_masks.frPyObjects(each["segmentation"], *shape)) for each in own)
        masks = [np.ascontiguousarray(mask > 0) for mask in map(coco_masks.decode, runs) if mask.any()]
        patches = list(map(_as_patch, masks))
        refined = [_whole(each.probability, shape) for each in refine_patches(_rgb(path), patches, **options)]
        scores += map(iou, masks, refined)
        new_specks += sum(max(_specks(new) - _specks(old), 0) for old, new in zip(masks, refined, strict=True))
        apart = [pair for pair in combinations(range(len(masks)), 2) if not (masks[pair[0]] & masks[pair[1]]).any()]
        new_overlaps += sum((refined[first] & refined[second]).any() for first, second in apart)
        boxes = [Patch.at(patch.window, np.ones_like(patch.values)) for patch in patches]
        results = refine_patches(_rgb(path), boxes, boxes=[True] * len(boxes), **options)
        for mask, result in zip(masks, results, strict=True):
            case = Case(path, "box", _box_of(mask), mask * np.uint8(255))
            from_boxes.append(case.outcome(_whole(result.probability, shape), result))
    print(
        f"\n{len(scores)} polygons: IoU with the given {np.mean(scores):.3f}, "
        f"{np.mean(np.less(scores, 0.6)):.1%} under 0.6, "
        f"{new_specks} new pieces under 10 pixels, {new_overlaps} pairs that newly overlap\n"
    )
    return from_boxes


def _specks(mask: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:] < 10))


def _roughened_ids(rng: np.random.Generator, truth: np.ndarray, kind: str) -> np.ndarray:
    rough, (ids, areas) = np.zeros_like(truth), np.unique(truth[truth != 0], return_counts=True)
    for number, area in sorted(zip(ids, areas, strict=True), key=lambda each: -each[1]):
        rough[KINDS[kind](rng, truth == number, float(np.sqrt(area)))] = number
    return rough


def label_map(folder: Path, void: int | None, has_background: bool, rough: Path | None, options: dict) -> None:
    """By the mean IoU of the ids in each image's ground truth, and over the data set."""
    rng, totals, changes = np.random.default_rng(0), (Counter(), Counter()), []
    for path in sorted((folder / "images").iterdir()):
        name = f"{path.stem}.png"
        truth = np.asarray(Image.open(folder / "truth" / name))
        if (folder / "rough").exists():
            maps = [np.asarray(Image.open(folder / "rough" / name))]
        else:
            maps = [
                np.asarray(Image.open(rough / folder.name / kind / name)) if rough else _roughened_ids(rng, truth, kind)
                for kind in USUAL
            ]
        scored = set(np.unique(truth).tolist()) - {void, 0 if has_background else void}
        for given in maps:
            counts = [
                confusion(truth, ids, truth == void)
                for ids in (given, refine(_rgb(path), given, mask_kind="ids", **options).mask)
            ]
            before, after = (
                np.mean([value for key, value in iou_by_class(each).items() if key in scored]) for each in counts
            )
            changes.append(after - before)
            for total, each in zip(totals, counts, strict=True):
                total.update(each)
    means = (f"{np.mean([value for key, value in iou_by_class(total).items() if key != void]):.4f}" for total in totals)
    print_row(
        folder.name, *means, f"{np.count_nonzero(np.greater(changes, 0))} of {len(changes)}", f"{min(changes):+.4f}"
    )


def volumes(folder: Path, options: dict) -> None:
    """3-D IoU, by the mean over the ids, of volumes that were roughened plane by plane."""
    rng, scores = np.random.default_rng(0), []
    for path, kind in product(sorted((folder / "images").iterdir()), USUAL):
        image, truth = tifffile.imread(path), tifffile.imread(folder / "truth" / path.name)
        image = np.moveaxis(image, 1, 3) if image.ndim == 4 and image.shape[1] <= 4 else image
        rough = np.stack([_roughened_ids(rng, plane, kind) for plane in truth])
        alone = [refine(*plane, mask_kind="ids", **options).mask for plane in zip(image, rough, strict=True)]
        together = [each.mask for each in refine_volume(zip(image, rough, strict=True), **options)]
        by_id = (iou_by_class(confusion(truth, np.array(ids))) for ids in (rough, alone, together))
        scores.append([np.mean([value for key, value in each.items() if key]) for each in by_id])
    print_row(folder.name, *(f"{score:.4f}" for score in np.mean(scores, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rough", type=Path)
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--weights", type=Path, help="a folder of networks to use in place of the shipped ones")
    parser.add_argument("--only", nargs="+", help="the names of sets; volumes are scored only if named")
    parser.add_argument("--pictures", type=Path, help="a folder for pictures of each set's worst cases")
    given = parser.parse_args()
    options = {"features": "deep" if given.deep else "default"}
    if given.weights:
        options["weights"] = Weights({path.stem: path.read_bytes() for path in given.weights.glob("*.onnx")})
    pooled = []

    def report(name: str, outcomes: list[Outcome]) -> None:
        print_row(f"{name} ({len(outcomes)})", *summary(outcomes))
        pooled.extend(each for each in outcomes if each.case.kind != "exact")
        if given.pictures:
            draw_worst(outcomes, given.pictures / f"{name}.png")

    print_header("Set", "IoU before", "IoU", "Error left", "Made worse", "Pieces", "Confidence", "Confidence before")
    for name, find in single_masks(given.data, given.rough):
        if name in (given.only or [name]):
            report(name, map_in_threads(partial(outcome, options), find()))
    if "coco" in (given.only or ["coco"]):
        report("coco-boxes", drawn_polygons(given.data / "objects/coco", options))
    if pooled:
        print_row(f"pooled ({len(pooled)})", *summary(pooled))
    print_header("Label maps", "mIoU before", "mIoU", "Images better", "Worst change")
    for name, void, has_background in (("camvid", 11, False), ("voc", 255, True), ("neurons", None, True)):
        if name in (given.only or [name]):
            label_map(given.data / "labels" / name, void, has_background, given.rough, options)
    if "volumes" in (given.only or []):
        print_header("Volumes", "3-D IoU before", "Each plane alone", "As a volume")
        for name in ("mri", "nuclei"):
            volumes(given.data / "volumes" / name, options)


if __name__ == "__main__":
    main()
