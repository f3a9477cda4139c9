"""python -m training DATA: make the weights of regioncli/weights, stage by stage. See docs/training.md.

Run it again after a stop, and it goes on from its last round.
"""

import argparse
import multiprocessing
import os
import subprocess
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from math import ceil
from pathlib import Path

# PyTorch compiles each convolution anew for each shape of batch, unless it may keep them all.
os.environ |= dict.fromkeys(("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), "32768")

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from regioncli.learning.export import float_model, quantized, restored
from regioncli.learning.samples import training_view, unpack
from regioncli.networks import CHANNEL_LIMIT
from regioncli.refining.colors import Contrast
from regioncli.settings.track import FollowingSettings
from training import quality as judging
from training import refiner, scenes
from training import tracker as tracking
from training.data import MANIFEST, Corpus
from training.rounds import Recipe, train, weights_in, write
from training.segmenter import write_answers
from training.teacher import write_box_answers, write_regions
from training.trunk import trunk_model


@dataclass(frozen=True)
class Run:
    data: Path
    out: Path
    start: Path | None
    seed: int
    length: float
    workers: int

    def corpus(self, held_back: bool = False) -> Corpus:
        return Corpus.find(self.data, self.out / "cache", held_back)

    def starting_weights(self, name: str) -> bytes:
        if self.start:
            return (self.start / f"{name}.onnx").read_bytes()
        command = "git", "show", f"{MANIFEST['start']['commit']}:regioncli/weights/{name}.onnx"
        return subprocess.run(command, check=True, capture_output=True, cwd=Path(__file__).parent).stdout

    def train(self, recipe: Recipe, start: bytes | None = None) -> None:
        steps = max(round(recipe.steps * self.length), 2)
        recipe = replace(recipe, steps=steps, steps_a_round=min(recipe.steps_a_round, steps))
        train(recipe, start or self.starting_weights(recipe.name), self.out, self.seed, self.workers)


def _views(run: Run) -> list[np.ndarray]:
    rng, corpus, views = np.random.default_rng(run.seed), run.corpus(), []
    while len(views) < max(200 * min(run.length, 1), 8):
        scene = scenes.still(rng, corpus, scenes.WITHOUT_TEACHER)
        if (inside := scene.truth > 0.5).any():
            views.append(training_view(rng, inside).sample(scene.image))
    return views


def trunk(run: Run) -> None:
    write(run.out / "trunk.onnx", trunk_model(_views(run)))


def segmenter(run: Run) -> None:
    write_answers(run.corpus(), run.corpus(held_back=True), weights_in(run.out), run.seed)


def teacher(run: Run) -> None:
    write_regions(run.corpus(), ceil(450 * min(run.length, 1)), run.seed)


def box_answers(run: Run) -> None:
    for held_back, photographs in (False, 1_000), (True, 60):
        write_box_answers(run.corpus(held_back), ceil(photographs * min(run.length, 1)), run.seed)


def outline(run: Run) -> None:
    samples = partial(refiner.outline_samples, run.corpus())
    run.train(Recipe("outline", samples, steps=19_200, rate=7e-4, steps_a_round=600))


def edge(run: Run) -> None:
    samples = partial(refiner.edge_samples, run.corpus())
    run.train(Recipe("edge", samples, steps=9_000, rate=7e-4, batch=32, steps_a_round=500, floor=0.02))


def quality(run: Run) -> None:
    make = partial(judging.proposals, run.corpus(), weights_in(run.out))
    rows = judging.in_workers(make, ceil(6_000 * run.length), run.seed, run.workers)
    np.savez(run.out / "cache/proposals.npz", *rows)
    write(run.out / "quality.onnx", judging.quality_model(*rows, run.seed))


def outline_deep(run: Run) -> None:
    samples = partial(refiner.deep_samples, run.corpus(), None)
    run.train(Recipe("outline-deep", samples, steps=6_000, rate=7e-4, reuse=3), (run.out / "outline.onnx").read_bytes())


def embedding(run: Run) -> None:
    """The tracker's texture embedding is only quantized."""
    examples = [{"channels": Contrast.fit(rgb)(rgb).clip(-CHANNEL_LIMIT, CHANNEL_LIMIT)} for rgb in _views(run)]
    network = restored("embedding", run.starting_weights("embedding"))
    write(run.out / "embedding.onnx", quantized(float_model(network), examples))


def tracker(run: Run) -> None:
    """The starting weights saw more real film, and the mean of the two tracks it better than either."""
    samples = partial(tracking.tracker_samples, run.corpus(), FollowingSettings())
    run.train(Recipe("tracker", samples, steps=7_200, rate=4e-4, steps_a_round=400, floor=0.03, retained=0.45))


def track_quality(run: Run) -> None:
    make = partial(tracking.sightings, run.corpus(), weights_in(run.out))
    rows = judging.in_workers(make, ceil(500 * run.length), run.seed, run.workers)
    write(run.out / "track-quality.onnx", judging.track_quality_model(*rows, run.seed))


def tracker_deep(run: Run) -> None:
    """It is as it was, plus what the default tracker has learnt since the two parted."""
    network = restored("tracker-deep", run.starting_weights("tracker-deep"))
    before, after = (
        restored("tracker-deep", model)
        for model in (run.starting_weights("tracker"), (run.out / "tracker.onnx").read_bytes())
    )
    for (name, weight), old, new in zip(
        network.named_parameters(), before.parameters(), after.parameters(), strict=True
    ):
        is_new = name.startswith(("take", "embed", "deepen"))
        weight.data = new.data if is_new else weight.data + new.data - old.data
    model, rng, corpus = float_model(network), np.random.default_rng(run.seed), run.corpus()
    weights = weights_in(run.out, **{"tracker-deep": model})
    clips = (tracking.tracker_samples(corpus, FollowingSettings("deep"), rng, weights) for _ in count())
    samples = islice((sample for clip in clips for sample in islice(clip, 3)), ceil(120 * min(run.length, 1)))
    write(run.out / "tracker-deep.onnx", quantized(model, map(unpack, samples)))


_REFINER = trunk, segmenter, teacher, box_answers, outline, edge, quality, outline_deep
STAGES = {stage.__name__: stage for stage in (*_REFINER, embedding, tracker, track_quality, tracker_deep)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that training/manifest.toml describes")
    parser.add_argument("--out", type=Path, default=Path("out/weights"))
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--start", type=Path, help="a folder of networks to go on from, in place of the manifest's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--length", type=float, default=1, help="times as many steps")
    parser.add_argument("--workers", type=int, default=max((os.cpu_count() or 1) - 1, 1), help="that make samples")
    options = parser.parse_args()
    run = Run(options.data, options.out, options.start, options.seed, options.length, options.workers)
    # Thread pools do not survive a fork, so each stage has a process and each process one thread.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    threadpool_limits(1)
    for name in options.stages:
        done = run.out / "done" / name
        if done.exists():
            continue
        stage = multiprocessing.get_context("fork").Process(target=STAGES[name], args=(run,))
        stage.start()
        stage.join()
        if stage.exitcode:
            raise SystemExit(f"the stage {name} failed")
        write(done, b"")


if __name__ == "__main__":
    main()
