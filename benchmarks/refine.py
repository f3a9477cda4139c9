"""Accuracy, time and peak memory of `refine` beside grabCut and a guided filter, as whole processes.

    python -m benchmarks.refine DATA [--rough FOLDER] [--deep]

DATA holds stills/<set>/images and truth. A set's own rough masks are its folders rough_*. For the other sets they are
FOLDER/<set>/<kind>/<stem>.png if given, else made here, with a fixed seed.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import spearmanr

from benchmarks.measuring import REGIONCLI, measure, print_header, print_row
from regioncli.geometry import bounds
from regioncli.metrics import iou
from training.mistakes import KINDS

USUAL = ("coarse", "polygon", "loose", "tight", "warped", "close")
HARM = 0.01
PEERS = (sys.executable, "-m", "benchmarks.peers")
Case = tuple[Path, np.ndarray, np.ndarray]
"""An image, its rough mask and its truth, both uint8."""


def _grey(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def cases(folder: Path, kinds: tuple[str, ...], given: Path | None, part: slice = slice(None)) -> list[Case]:
    found, rng = [], np.random.default_rng(0)
    for image in sorted((folder / "images").iterdir())[part]:
        name = f"{image.stem}.png"
        truth = _grey(folder / "truth" / name)
        inside = truth > 128
        for kind in kinds:
            if kind.startswith("rough_"):
                rough = _grey(folder / kind / name) if (folder / kind / name).exists() else None
            elif kind == "box":
                rough = np.zeros_like(truth)
                rough[bounds(inside)] = 255
            elif given and kind != "exact":
                rough = _grey(given / folder.name / kind / name)
            else:
                rough = KINDS[kind](rng, inside, float(np.sqrt(inside.sum()))) * np.uint8(255)
            if rough is not None and rough.max() > 127:
                found.append((image, rough, truth))
    return found


def enlarged(case: Case, size: tuple[int, int], folder: Path) -> Case:
    image, path = case[0], folder / f"{size[0]}.jpg"
    cv2.imwrite(str(path), cv2.resize(cv2.imread(str(image)), size, interpolation=cv2.INTER_CUBIC))
    return path, *((cv2.resize(mask, size) > 127) * np.uint8(255) for mask in case[1:])


def lay_out(found: list[Case], scratch: Path) -> None:
    """One folder of images and one of masks, and the masks' boxes as a COCO file."""
    for part in ("images", "masks"):
        (scratch / part).mkdir()
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "object"}]}
    for number, (image, rough, _) in enumerate(found):
        (scratch / f"images/{number}{image.suffix}").symlink_to(image.resolve())
        cv2.imwrite(str(scratch / f"masks/{number}.png"), rough)
        height, width = rough.shape
        coco["images"].append({"id": number, "file_name": f"{number}{image.suffix}", "height": height, "width": width})
        coco["annotations"].append(
            {"id": number, "image_id": number, "category_id": 1, "bbox": cv2.boundingRect(rough)}
        )
    (scratch / "boxes.json").write_text(json.dumps(coco))


def compare(title: str, found: list[Case], deep: bool, peers: tuple[str, ...] = ("guided", "grabcut")) -> None:
    boxes = "box-grabcut" in peers

    def overlap(mask: np.ndarray, truth: np.ndarray) -> float:
        return iou(truth > 128, mask & (truth != 128))

    before = np.array([overlap(rough > 127, truth) for _, rough, truth in found])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        lay_out(found, scratch)
        inputs = scratch / "images", scratch / "masks"
        ours = (
            *REGIONCLI,
            "refine",
            inputs[0],
            *((scratch / "boxes.json", "--format", "png") if boxes else inputs[1:]),
        )
        commands = {peer: (*PEERS, peer, *inputs) for peer in peers}
        commands["regioncli"] = *ours, "-o"
        if deep:
            commands["regioncli, deep"] = *ours, "--features", "deep", "-o"
        for method, command in commands.items():
            out = scratch / method
            cost = measure([*command, out])
            after = np.array([overlap(_grey(out / f"{n}.png") > 0, truth) for n, (*_, truth) in enumerate(found)])
            left = f"{(1 - after.mean()) / (1 - before.mean()):.2f}" if before.mean() < 1 else ""
            harmed, ranking = f"{np.mean(after < before - HARM):.1%}", _ranking(out / "report.csv", after)
            scores = f"{before.mean():.3f}", f"{after.mean():.4f}", left, harmed, ranking
            print_row(f"{title} ({len(found)})", method, *scores, cost.seconds, cost.megabytes)


def _ranking(report: Path, overlaps: np.ndarray) -> str:
    """The rank correlation of the reported confidence with the true IoU."""
    if not report.exists() or len(overlaps) < 2:
        return ""
    with report.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["confidence"]]
    pairs = [(float(row["confidence"]), overlaps[int(Path(row["image"]).stem)]) for row in rows]
    return f"{spearmanr(pairs).statistic:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rough", type=Path)
    parser.add_argument("--deep", action="store_true", help="also run --features deep")
    options = parser.parse_args()
    ecssd, sod, nuclei = (options.data / "stills" / name for name in ("ecssd", "sod", "nuclei"))
    print_header("Set", "Method", "IoU before", "IoU", "Error left", "Made worse", "Confidence", "Seconds", "MB")
    compare("ECSSD, six kinds", cases(ecssd, USUAL, options.rough), options.deep)
    compare("ECSSD, lassos", cases(ecssd, ("lasso",), options.rough), False)
    compare("ECSSD, boxes", cases(ecssd, ("box",), None), options.deep, peers=("box-grabcut",))
    compare("ECSSD, the truth itself", cases(ecssd, ("exact",), None), False)
    compare("SOD, networks' masks", cases(sod, tuple(path.name for path in sod.glob("rough_*")), None), options.deep)
    # The other half of the nuclei was fitted on.
    compare("Nuclei, six kinds", cases(nuclei, USUAL, options.rough, slice(1, None, 2)), False)
    with tempfile.TemporaryDirectory() as scratch:
        small = cases(ecssd, ("polygon",), options.rough, slice(3, 4))[0]
        compare("One of ECSSD at 6 megapixels", [enlarged(small, (3000, 2000), Path(scratch))], False)
        compare("The same at 24", [enlarged(small, (6000, 4000), Path(scratch))], False, peers=("guided",))


if __name__ == "__main__":
    main()
