"""python -m training DATA: fit the networks of regioncli/weights, stage by stage. See docs/methods.md."""

import argparse
import multiprocessing
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits

from regioncli.settings.adaptive import AdaptiveSettings
from training import data, matching, refiner, tracker
from training.loop import Source, fit
from training.objectness import fit_objectness
from training.samples import mask_loss, matching_loss
from training.student import Course, Stream
from training.unet import Design

_FUSION = Design(inputs=14, widths=(24, 48, 64, 64))
OUTLINE = Course("outline", _FUSION, Stream("outline", 14_000), mask_loss, batch=12)
EDGE = Course("edge", Design(9, (16, 32, 32), whole_view=False), Stream("edge", 25_000), mask_loss, batch=32)
EMBEDDING = Course(
    "embedding",
    Design(3, (16, 32, 48, 64), outputs=16, head=1, whole_view=False),
    Stream("matching", 5_000),
    matching_loss,
    batch=6,
)
TRACKER = Course(
    "tracker",
    replace(_FUSION, inputs=33),
    Stream("tracker", 8_000),
    partial(mask_loss, floor=0.03),
    batch=10,
    parent="outline",
)
DEEP_PLANES = 4


def _tracker_source(options: argparse.Namespace, settings: AdaptiveSettings, names: list[str]) -> partial:
    sequences = {name: data.sequence(options.data, name) for name in set(names)}
    return partial(tracker.tracker_samples, data.photographs(options.data), [sequences[n] for n in names], settings)


def _fit(options: argparse.Namespace, courses: list[Course], sources: dict[Source, float]) -> None:
    fit(courses, sources, options.out, options.minutes, options.seed)


def stills(options: argparse.Namespace) -> None:
    scenes = data.Stills.read(options.data)
    whole, fine = (
        partial(refiner.refiner_samples, scenes, AdaptiveSettings()),
        partial(refiner.fine_scale_samples, scenes),
    )
    _fit(options, [OUTLINE, EDGE], {whole: 0.96, fine: 0.04})


def embedding(options: argparse.Namespace) -> None:
    _fit(options, [EMBEDDING], {partial(matching.matching_samples, data.photographs(options.data)): 1})


def video(options: argparse.Namespace) -> None:
    """Leaves in held-out/ the networks that have not seen the held-back sequences, to be scored on them."""
    _fit(options, [TRACKER], {_tracker_source(options, AdaptiveSettings(), data.sequence_names(options.data)): 1})
    (options.out / "held-out").mkdir(exist_ok=True)
    for name in ("tracker.onnx", "embedding.onnx", "edge.onnx"):
        shutil.copy(options.out / name, options.out / "held-out")


def all_video(options: argparse.Namespace) -> None:
    names = data.sequence_names(options.data) + 3 * data.sequence_names(options.data, held_back=True)
    _fit(
        options,
        [replace(TRACKER, rate=7e-4, outer_rate=7e-4)],
        {_tracker_source(options, AdaptiveSettings(), names): 1},
    )


def objectness(options: argparse.Namespace) -> None:
    fit_objectness(data.photographs(options.data), options.out, options.model, options.seed)


def _deepened(course: Course, parent: str) -> Course:
    design = replace(course.design, inputs=course.design.inputs + DEEP_PLANES)
    return replace(course, name=f"{course.name}-deep", design=design, parent=parent, rate=5e-4, outer_rate=3e-3)


def deep(options: argparse.Namespace) -> None:
    settings = AdaptiveSettings("deep", options.model)
    following = _tracker_source(options, settings, data.sequence_names(options.data))
    courses = [_deepened(TRACKER, "held-out/tracker"), _deepened(OUTLINE, "outline")]
    refining = partial(refiner.refiner_samples, data.Stills.read(options.data), settings)
    _fit(options, courses, {following: 0.6, refining: 0.4})


STAGES = {stage.__name__: stage for stage in (stills, embedding, video, all_video, objectness, deep)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument(
        "--out", type=Path, default=Path("out/weights"), help="networks already here are fitted further"
    )
    parser.add_argument("--minutes", type=float, default=8, help="for each stage")
    parser.add_argument("--model", help="a folder that holds the pretrained embedding")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # Thread pools do not survive a fork, so each stage has a process and each process one thread.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    threadpool_limits(1)
    for name in options.stages:
        stage = multiprocessing.get_context("fork").Process(target=STAGES[name], args=(options,))
        stage.start()
        stage.join()
        if stage.exitcode:
            raise SystemExit(f"the stage {name} failed")


if __name__ == "__main__":
    main()
