"""Fit the merge score of `resegment-labels`.

    python -m training.merging DATA [--out FOLDER] [--folds FOLDER]

DATA holds labels/bsds and stills/duts. The score learns from the merges that its own earlier versions meet. With
--folds it also writes one score for each third of the BSDS images, trained without them, for benchmarks/labels.py.
"""

import argparse
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from skimage.segmentation import felzenszwalb, slic

from regioncli.labels.colors import perceptual_colors
from regioncli.labels.graph import RegionGraph
from regioncli.labels.mean_shift import segment_by_mean_shift
from regioncli.labels.merging import WEIGHTS, MergeScore, merge_rounds
from regioncli.labels.pieces import find_pieces

FOLDS = 3
EVERY_NTH_OF_DUTS = 7
MEMBERS, HIDDEN = 4, 24  # small networks, trained side by side and averaged
STEPS = 3000
BATCH = 1024
BORDERS_A_ROUND = {True: 1000, False: 400}  # by whether the truth is complete
LOSSY_BORDERS_FAVOURED = 4


@dataclass(frozen=True)
class Scene:
    """`overlaps` is (true segments, pieces). BSDS marks every segment; DUTS, which has no fold, one object alone."""

    graph: RegionGraph
    overlaps: np.ndarray
    fold: int | None


def make_scene(image, labels, truth, fold):
    pieces, _ = find_pieces(labels)
    graph = RegionGraph.build(perceptual_colors(image), pieces)
    overlaps = np.array([np.bincount(pieces[truth == segment], minlength=len(graph)) for segment in np.unique(truth)])
    return Scene(graph, overlaps, fold)


def load_scenes(data):
    def read(path, folder):
        return np.asarray(Image.open(path.parent.parent / folder / f"{path.stem}.png"))

    for index, path in enumerate(sorted((data / "labels/bsds/images").iterdir())):
        image, truth, fold = np.asarray(Image.open(path)), read(path, "truth"), index % FOLDS
        grey = np.asarray(Image.open(path).convert("L"))
        yield make_scene(image, read(path, "oversegmented"), truth, fold)
        yield make_scene(image, felzenszwalb(image, 45, 0.4, 6), truth, fold)
        yield make_scene(image, segment_by_mean_shift(perceptual_colors(image)), truth, fold)
        yield make_scene(image, slic(image, 3000 if index % 2 else 600), truth, fold)
        yield make_scene(grey, felzenszwalb(grey, 20, 0.6, 4), truth, fold)
    for path in sorted((data / "stills/duts/images").iterdir())[::EVERY_NTH_OF_DUTS]:
        image = np.asarray(Image.open(path).convert("RGB"))
        yield make_scene(image, felzenszwalb(image, 30, 0.6, 4), read(path, "truth"), None)


def roll_out(scene, score, rng):
    """Rows of features, whether the truth is partial, the share lost, and the weight that undoes the sampling."""
    rows, complete, fewest = [], scene.fold is not None, min(len(scene.graph) // 10, 500)
    for graph, regions in merge_rounds(scene.graph, fewest, score, insist=True):
        overlaps = np.array([np.bincount(regions, row) for row in scene.overlaps], np.float32)
        first, second = (overlaps.take(end, axis=1) for end in graph.ends)
        lost = (first.max(0) + second.max(0) - (first + second).max(0)) / graph.areas[graph.ends].min(axis=0)
        favour = np.where(lost > 0, LOSSY_BORDERS_FAVOURED, 1)
        chance = np.minimum(1, favour * BORDERS_A_ROUND[complete] / len(lost))
        extra = np.array([np.full(len(lost), not complete), lost, chance.min() / chance], np.float32)
        rows.append(np.concatenate([graph.map_features(np.asarray), extra])[:, rng.random(len(lost)) < chance].T)
        if len(graph) < 1.1 * fewest:  # the last rounds merge few, and would repeat their borders
            break
    return np.concatenate(rows)


def fit(rows):
    torch.manual_seed(0)
    rows = torch.from_numpy(np.concatenate(rows))
    features, lost, weights = rows[:, :-2], rows[:, -2], rows[:, -1] / rows[:, -1].mean()
    mean, spread = features.mean(0), features.std(0) + 1e-3
    hidden, output = torch.nn.Linear(features.shape[1], MEMBERS * HIDDEN), torch.nn.Linear(HIDDEN, MEMBERS)
    optimiser = torch.optim.AdamW([*hidden.parameters(), *output.parameters()], weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(rows), (BATCH,))
        units = hidden((features[batch] - mean) / spread).relu().view(BATCH, MEMBERS, HIDDEN)
        logits = (units * output.weight).sum(2) + output.bias
        targets = lost[batch, None].expand_as(logits)
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, targets, weights[batch, None]).backward()
        optimiser.step()
        schedule.step()
    # Fold the standardising in, and drop the last feature: in use, every segment counts.
    scaled = hidden.weight / spread
    first = torch.column_stack([scaled[:, :-1], hidden.bias - scaled @ mean])
    second = torch.cat([output.weight.ravel(), output.bias.sum()[None]]) / MEMBERS
    return MergeScore(first.detach().numpy(), second.detach().numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--out", type=Path, default=Path("out/weights"))
    args = parser.parse_args()
    scenes, rng = list(load_scenes(args.data)), np.random.default_rng(0)

    # The score that steers the sampling sees DUTS alone, so that no fold hears of its own truth.
    duts = [scene for scene in scenes if scene.fold is None]
    guide = fit([roll_out(scene, lambda graph: graph.contrasts / 100, rng) for scene in duts[::3]])
    rows = [roll_out(scene, guide, rng) for scene in duts]
    guide, bsds = fit(rows), [scene for scene in scenes if scene.fold is not None]
    rows += [roll_out(scene, guide, rng) for scene in bsds]
    args.out.mkdir(parents=True, exist_ok=True)
    np.savez(args.out / WEIGHTS.name, **asdict(fit(rows)))
    for fold in range(FOLDS) if args.folds else ():
        args.folds.mkdir(parents=True, exist_ok=True)
        others = [part for part, scene in zip(rows, duts + bsds, strict=True) if scene.fold != fold]
        np.savez(args.folds / f"{fold}.npz", **asdict(fit(others)))


if __name__ == "__main__":
    main()
