"""`refine` beside grabCut and SAM 2.1 tiny, as whole processes: accuracy, time and peak memory. Also `learn`.

    python -m benchmarks.refine DATA [--rough FOLDER] [--deep] [--only peers large classes errors learn]

docs/benchmarks.md describes DATA, and benchmarks.accuracy `--rough`. With --deep, SAM runs too, which takes minutes.
"""

import argparse
import csv
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.accuracy import USUAL, Case, cases, grey
from benchmarks.measuring import REGIONCLI, measure, print_header, print_row
from regioncli.refining.confidence import HARM

PEERS = (sys.executable, "-m", "benchmarks.peers")
COLUMNS = "Set", "Method", "IoU before", "IoU", "Error left", "Made worse", "Seconds", "MB"
SAM_EVERY = 7
"""SAM is so slow that it gets only every so many of a set's masks, and the others get those again."""


def lay_out(found: list[Case], scratch: Path) -> tuple[Path, Path]:
    folders = scratch / "images", scratch / "masks"
    for folder in folders:
        folder.mkdir()
    for number, case in enumerate(found):
        (folders[0] / f"{number}{case.image.suffix}").symlink_to(case.image.resolve())
        cv2.imwrite(str(folders[1] / f"{number}.png"), case.rough)
    return folders


def compare(title: str, found: list[Case], peers: tuple[str, ...], ours: dict[str, tuple]) -> None:
    before = np.array([case.iou(case.rough > 127) for case in found])
    with tempfile.TemporaryDirectory() as name:
        inputs = lay_out(found, Path(name))
        commands = {peer: (*PEERS, peer, *inputs) for peer in peers}
        commands |= {method: (*REGIONCLI, "refine", *inputs, *options, "-o") for method, options in ours.items()}
        for method, command in commands.items():
            cost = measure([*command, out := Path(name, method)])
            after = np.array([case.iou(grey(out / f"{number}.png") > 0) for number, case in enumerate(found)])
            scores = f"{before.mean():.3f}", f"{after.mean():.4f}", f"{(1 - after.mean()) / (1 - before.mean()):.2f}"
            harmed = f"{np.mean(after < before - HARM):.1%}"
            print_row(f"{title} ({len(found)})", method, *scores, harmed, cost.seconds, cost.megabytes)


def peers(data: Path, rough: Path | None, deep: bool) -> None:
    ecssd, sod = data / "stills/ecssd", data / "stills/sod"
    networks = cases(sod, tuple(sorted(path.name for path in sod.glob("rough_*"))), None)
    default = {"regioncli": ()}
    print_header(*COLUMNS)
    compare("ECSSD, six kinds", cases(ecssd, USUAL, rough), ("grabcut",), default)
    compare("SOD, networks' masks", networks, ("grabcut",), default)
    if deep:
        both = default | {"regioncli, deep": ("--features", "deep")}
        compare("Some of them", networks[::SAM_EVERY], ("sam-still",), both)


def large(data: Path, rough: Path | None, _: bool) -> None:
    """One photograph enlarged, which measures time and memory, not detail."""
    case = cases(data / "stills/ecssd", ("polygon",), rough, slice(3, 4))[0]
    print_header(*COLUMNS)
    with tempfile.TemporaryDirectory() as scratch:
        for size in ((2000, 1200), (6000, 4000)):
            cv2.imwrite(
                path := f"{scratch}/{size[0]}.jpg", cv2.resize(cv2.imread(str(case.image)), size, interpolation=2)
            )
            masks = ((cv2.resize(mask, size) > 127) * np.uint8(255) for mask in (case.rough, case.truth))
            compare(f"{size[0]} x {size[1]}", [Case(Path(path), case.kind, *masks)], (), {"regioncli": ()})


def classes(data: Path, rough: Path | None, _: bool) -> None:
    """Street scenes beside photographs of their size with one object each."""
    streets = sorted((data / "labels/camvid/images").iterdir()) * 4
    maps = [Case(path, "", grey(path.parents[1] / "rough" / f"{path.stem}.png"), np.empty(0)) for path in streets]
    size, seconds = maps[0].rough.shape[::-1], []
    with tempfile.TemporaryDirectory() as scratch:
        singles = cases(data / "stills/ecssd", ("polygon",), rough, slice(len(maps)))
        for number, case in enumerate(singles):
            cv2.imwrite(path := f"{scratch}/{number}{streets[0].suffix}", cv2.resize(cv2.imread(str(case.image)), size))
            singles[number] = replace(
                case, image=Path(path), rough=(cv2.resize(case.rough, size) > 127) * np.uint8(255)
            )
        for name, found in {"maps": maps, "singles": singles}.items():
            (folder := Path(scratch, name)).mkdir()
            seconds.append(measure([*REGIONCLI, "refine", *lay_out(found, folder), "-o", folder / "out"]).seconds)
    print(f"\n{len(maps)} street scenes: {seconds[0]} s, {seconds[0] / seconds[1]:.1f} times one object each")


def errors(data: Path, *_: object) -> None:
    """Of people's polygons, one in 18 is shifted by a third of its size or cut in half. Five draws."""
    folder, shares = data / "objects/coco", []
    for seed in range(5):
        coco, rng = json.loads((folder / "instances.json").read_text()), np.random.default_rng(seed)
        polygons = [each for each in coco["annotations"] if not each["iscrowd"]]
        planted = [polygons[index] for index in rng.permutation(len(polygons))[: round(len(polygons) * 30 / 530)]]
        for number, each in enumerate(planted):
            left, _, width, height = each["bbox"]
            shift = rng.choice([-1, 1], 2) * (0.3 * width, 0.2 * height)
            rings = (np.reshape(ring, (-1, 2)) for ring in each["segmentation"])
            moved = (ring + shift if number % 2 else np.minimum(ring, (left + width / 2, np.inf)) for ring in rings)
            each["segmentation"] = [ring.ravel().tolist() for ring in moved]
        with tempfile.TemporaryDirectory() as name:
            given, out, report = (Path(name, each) for each in ("given.json", "out.json", "report.csv"))
            given.write_text(json.dumps(coco))
            measure([*REGIONCLI, "refine", folder / "images", given, "-o", out, "--report", report])
            rows = [row for row in csv.DictReader(report.read_text().splitlines()) if row["confidence_before"]]
        lowest = sorted(rows, key=lambda row: float(row["confidence_before"]))[: round(len(planted) * 4 / 3)]
        shares.append(len({row["annotation"] for row in lowest} & {str(each["id"]) for each in planted}) / len(planted))
    print(
        f"\nOf {len(planted)} planted among {len(polygons)}, {np.mean(shares):.0%} are among the lowest {len(lowest)}"
    )


def learn(data: Path, rough: Path | None, _: bool) -> None:
    for name in ("cracks", "skin"):
        folder = data / "other" / name
        with tempfile.TemporaryDirectory() as scratch:
            weights = Path(scratch, "mine.weights")
            cost = measure([*REGIONCLI, "learn", folder / "lesson/images", folder / "lesson/truth", "-o", weights])
            print(f"\nLearning {name}: {cost.seconds} s, {cost.megabytes} MB")
            print_header(*COLUMNS)
            compare(name, cases(folder, USUAL, rough), (), {"default": (), "learnt": ("--weights", weights)})


def main() -> None:
    parts = {part.__name__: part for part in (peers, large, classes, errors, learn)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rough", type=Path)
    parser.add_argument("--deep", action="store_true", help="also run --features deep and SAM")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts)[:-1])
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.data, options.rough, options.deep)


if __name__ == "__main__":
    main()
