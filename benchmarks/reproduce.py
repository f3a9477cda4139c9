"""Tables 1 and 2 of Takeshima, Ida and Kaneko (2007), on public photographs.

    python -m benchmarks.reproduce DATA [--images N]

DATA holds stills/ecssd and labels/bsds. Images are scaled to the paper's 320 pixels wide. As in the paper, each method
gets the best parameters of its grid for each image; `adaptive` has none to choose.
"""

import argparse
import itertools
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from regioncli import refine, resegment_labels
from regioncli.geometry import signed_distance
from regioncli.settings.refine import SWEEPS

WIDTH = 320
BANDWIDTHS = [{"spatial_bandwidth": s, "color_bandwidth": c} for s, c in itertools.product((24, 32), (16, 24))]
GRIDS = {
    "Snakes": [{"method": "snakes"}],
    "global GMM": [{"method": "gmm", "components": count} for count in (6, 8, 10, 12, 15, 20, 40, 60)],
    "KDE": [{"method": "kde", "iterations": 1, **each} for each in BANDWIDTHS],
    "KDE-10": [{"method": "kde", "iterations": 10, **each} for each in BANDWIDTHS],
    "adaptive": [{}],
}


def read_small(path, mode):
    picture = Image.open(path).convert(mode)
    return np.asarray(picture.resize((WIDTH, round(WIDTH * picture.height / picture.width)), Image.Resampling.BOX))


def some_images(folder, count):
    """Landscape ones, like the paper's, evenly spaced by name."""
    paths = [path for path in sorted(folder.iterdir()) if np.greater(*Image.open(path).size)]
    return paths[:: max(1, len(paths) // count)][:count]


def rough_region(truth, rng):
    """A smooth outline that strays to both sides of the true one, by about a twentieth of the object's size."""
    size = np.sqrt(truth.sum())
    drift = cv2.resize(rng.standard_normal((6, 8)), truth.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(signed_distance(truth), (0, 0), size / 25) + drift * size / 20 > 0


def print_table(names, rows):
    print("| | " + " | ".join(names) + " | total |\n|" + "---|" * (len(names) + 2))
    for title, counts in rows.items():
        print(f"| {title} | " + " | ".join(f"{count:,}" for count in (*counts, sum(counts))) + " |")
    print()


def print_range(title, ratios):
    print(f"{title}: {ratios.min():.0%} to {ratios.max():.0%}, median {np.median(ratios):.0%}")


def read_objects(folder, count):
    objects, rng = {}, np.random.default_rng(0)
    for path in some_images(folder / "images", count):
        truth = read_small(folder / "truth" / f"{path.stem}.png", "L") > 127
        objects[path.stem] = read_small(path, "RGB"), rough_region(truth, rng), truth
    return objects


def table_1(objects):
    errors = {title: [] for title in ("rough region", *GRIDS)}
    for image, rough, truth in objects.values():
        errors["rough region"].append(np.count_nonzero(rough != truth))
        for title, grid in GRIDS.items():
            errors[title].append(min(np.count_nonzero(refine(image, rough, **each).mask != truth) for each in grid))
    print("Table 1. Numbers of erroneous pixels.\n")
    print_table(objects, errors)
    better_rival = np.minimum(errors["Snakes"], errors["global GMM"])
    for title in ("KDE-10", "adaptive"):
        print_range(f"{title}, over the better rival (the paper: 12% to 76%)", errors[title] / better_rival)


def table_2(folder, count):
    paths = some_images(folder / "images", count)
    images = [read_small(path, "RGB") for path in paths]
    by_kde = [resegment_labels(image, method="kde", spatial_bandwidth=24) for image in images]
    counts = {
        "Mean Shift, labels": [result.labels_before for result in by_kde],
        "KDE-10, labels": [result.labels_after for result in by_kde],
        "KDE-10, connected regions": [result.regions_after for result in by_kde],
        "adaptive, connected regions": [resegment_labels(image).regions_after for image in images],
    }
    print("\nTable 2. Numbers of different labels.\n")
    print_table([path.stem for path in paths], counts)
    print_range("KDE-10, labels left (the paper: 13% to 19%)", np.divide(*list(counts.values())[1::-1]))


def compare_sweeps(objects):
    print("\n| passes | pixels that differ | errors, together | errors, in place |\n|---|---|---|---|")
    for passes in (1, 10):
        rows = []
        for image, rough, truth in objects.values():
            first, second = (refine(image, rough, method="kde", iterations=passes, sweep=each).mask for each in SWEEPS)
            rows.append([np.mean(first != second), np.sum(first != truth), np.sum(second != truth)])
        print("| {} | {:.2%} | {:,.0f} | {:,.0f} |".format(passes, *np.mean(rows, axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=8)
    args = parser.parse_args()
    objects = read_objects(args.data / "stills/ecssd", args.images)
    table_1(objects)
    table_2(args.data / "labels/bsds", args.images)
    compare_sweeps(objects)


if __name__ == "__main__":
    main()
