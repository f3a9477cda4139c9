"""Accuracy, speed and memory of `resegment-labels`, beside its peers.

    python -m benchmarks.labels DATA [accuracy] [spots] [classes] [speed] [large] [--folds FOLDER]

DATA holds labels/bsds and labels/voc. The shipped merge score was trained on labels/bsds, so for honest figures give
--folds the folder that `training.merging --folds` wrote: each image is then merged by a score that never saw it.
"""

import argparse
import multiprocessing
import resource
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt
from skimage.graph import merge_hierarchical, rag_mean_color
from skimage.segmentation import slic

from regioncli import resegment_labels
from regioncli.labels import merging
from regioncli.labels.quality import achievable_accuracy, boundary_recall

SPOTS_AN_IMAGE = 20


def read_set(folder, labels):
    for path in sorted((folder / "images").iterdir()):
        maps = (np.asarray(Image.open(folder / kind / f"{path.stem}.png")) for kind in (labels, "truth"))
        yield np.asarray(Image.open(path).convert("RGB")), *maps


def bsds(args):
    for index, scene in enumerate(read_set(args.data / "labels/bsds", "oversegmented")):
        if args.folds:
            folds = sorted(args.folds.glob("*.npz"))
            merging.WEIGHTS = folds[index % len(folds)]
            merging.shipped_score.cache_clear()
        yield scene


def size_threshold(labels, count):
    """Keep the largest regions and give the rest to the nearest."""
    kept = np.isin(labels, np.argsort(-np.bincount(labels.ravel()), kind="stable")[:count])
    return labels[tuple(distance_transform_edt(~kept, return_distances=False, return_indices=True))]


def merge_by_scikit_image(image, labels, count):
    def weigh(graph, _, merged, neighbour):
        return {"weight": np.linalg.norm(graph.nodes[merged]["mean color"] - graph.nodes[neighbour]["mean color"])}

    def merge(graph, source, target):
        if len(graph) <= count:
            raise StopIteration
        node = graph.nodes[target]
        for key in ("total color", "pixel count"):
            node[key] += graph.nodes[source][key]
        node["mean color"] = node["total color"] / node["pixel count"]

    with suppress(StopIteration):
        merge_hierarchical(labels, rag_mean_color(image, labels), np.inf, False, True, merge, weigh)


def accuracy(args):
    starts = {"felzenszwalb": lambda image, given: given, "Mean Shift": lambda *_: None}
    starts["SLIC, 2000"] = lambda image, _: slic(image, 2000)
    print("| start | labels | regions left | most | ASA before | after | threshold | loss ratio | recall | threshold |")
    for name, start in starts.items():
        rows = []
        for image, given, truth in bsds(args):
            result = resegment_labels(image, start(image, given))
            maps = result.start, result.mask, size_threshold(result.start, result.regions_after)
            scores = [measure(ids, truth) for measure in (achievable_accuracy, boundary_recall) for ids in maps]
            rows.append([result.labels_before, result.regions_after / result.labels_before, *scores])
        labels, left, before, after, peer, _, recall, peer_recall = np.mean(rows, axis=0)
        print(
            f"| {name} | {labels:.0f} | {left:.1%} | {np.max(rows, axis=0)[1]:.1%} | {before:.4f} | {after:.4f} "
            f"| {peer:.4f} | {(before - after) / (before - peer):.2f} | {recall:.3f} | {peer_recall:.3f} |"
        )


def plant_spots(image, labels, distance, rng):
    """Discs of 6 to 30 pixels, each with a new id, in a random colour `distance` levels or more from all around."""
    image, labels, spots = image.copy(), labels.copy(), []
    rows, columns = np.mgrid[-5:6, -5:6].reshape(2, -1)
    nearest = np.argsort(rows**2 + columns**2, kind="stable")
    corners = np.mgrid[10 : image.shape[0] - 10 : 20, 10 : image.shape[1] - 10 : 20].reshape(2, -1).T
    for y, x in rng.permutation(corners)[:SPOTS_AN_IMAGE]:
        colors = rng.integers(0, 256, (500, 1, 3))
        gaps = np.linalg.norm(colors - image[y + rows, x + columns], axis=2).min(axis=1)
        disc = nearest[: rng.integers(6, 31)]
        spots.append((y + rows[disc], x + columns[disc]))
        image[spots[-1]] = colors[np.argmin(np.where(gaps >= distance, gaps, 999 - gaps))]
        labels[spots[-1]] = labels.max() + 1
    return image, labels, spots


def spots(args):
    print("| distance in RGB from the nearest colour around | spots that survive |")
    for distance in (40, 60, 100):
        rng, survived = np.random.default_rng(distance), []
        for image, labels, _ in bsds(args):
            image, labels, planted = plant_spots(image, labels, distance, rng)
            cleaned = resegment_labels(image, labels).mask
            areas = np.bincount(cleaned.ravel())
            for spot in planted:
                overlaps = np.bincount(cleaned[spot])
                survived.append(overlaps.max() / (areas[overlaps.argmax()] + len(spot[0]) - overlaps.max()) >= 0.8)
        print(f"| {distance} | {np.mean(survived):.1%} of {len(survived)} |")


def class_iou(labels, truth):
    labels, truth = labels[truth != 255], truth[truth != 255]
    return np.mean(
        [((labels == n) & (truth == n)).sum() / ((labels == n) | (truth == n)).sum() for n in np.unique(truth)]
    )


def classes(args):
    print("| VOC network output, with noise on | mean IoU before | after | images better |")
    for share in (0, 0.02, 0.2):
        rng, rows = np.random.default_rng(0), []
        for image, rough, truth in read_set(args.data / "labels/voc", "rough"):
            noisy = np.where(rng.random(rough.shape) < share, rng.choice(np.unique(rough), rough.shape), rough)
            rows.append([class_iou(ids, truth) for ids in (noisy, resegment_labels(image, noisy).mask)])
        before, after = np.transpose(rows)
        print(f"| {share:.0%} | {before.mean():.4f} | {after.mean():.4f} | {(after > before).sum()} of {len(rows)} |")


def speed(args):
    ours = theirs = 0
    scenes = list(bsds(args))[::4]
    resegment_labels(*scenes[0][:2])
    for image, labels, _ in scenes:
        started = time.perf_counter()
        count = resegment_labels(image, labels).regions_after
        ours += time.perf_counter() - started
        started = time.perf_counter()
        merge_by_scikit_image(image, labels, count)
        theirs += time.perf_counter() - started
    print(f"adaptive {ours / len(scenes):.3f} s, scikit-image {theirs / len(scenes):.2f} s: {theirs / ours:.1f}x")


def time_mosaic(data, side, method):
    scenes = [scene for scene in read_set(data / "labels/bsds", "oversegmented") if scene[1].shape == (321, 481)]
    tiles = [[(y * side + x, scenes[(y * side + x) % len(scenes)]) for x in range(side)] for y in range(side)]
    image = np.block([[[scene[0]] for _, scene in row] for row in tiles])
    labels = np.block([[scene[1] + np.uint32(10_000 * index) for index, scene in row] for row in tiles])
    started = time.perf_counter()
    result = resegment_labels(image, labels, method=method)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    megapixels = labels.size / 1e6
    cells = f"{megapixels:.1f} | {result.labels_before} | {seconds:.1f} | {seconds / megapixels:.2f} | {peak:.2f}"
    return f"| {method} | {cells} |"


def large(args):
    print("| method | megapixels | labels | seconds | a megapixel | peak GB |")
    for side in (3, 9):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(time_mosaic, (args.data, side, args.method)))


def main():
    parts = {part.__name__: part for part in (accuracy, spots, classes, speed, large)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--method", default="adaptive", help="the method that `large` times")
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args)
        print(flush=True)


if __name__ == "__main__":
    main()
