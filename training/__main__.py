"""python -m training DATA: fit the networks of regioncli/weights, stage by stage. See docs/methods.md."""

import argparse
import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits

from regioncli.settings.adaptive import AdaptiveSettings
from training import data, matching, refiner, tracker
from training.loop import Course, Stream, fit
from training.objectness import fit_objectness
from training.samples import mask_loss, matching_loss
from training.unet import Design

OUTLINE = Design(inputs=13, widths=(24, 48, 64, 64))
EDGE = Design(inputs=7, widths=(16, 32, 32), whole_view=False)
EMBEDDING = Design(inputs=3, widths=(16, 32, 48, 64), outputs=16, head=1, whole_view=False)
TRACKER = replace(OUTLINE, inputs=32)
DEEP_PLANES = 4


def _with_folds(course: Course, parents: list[str]) -> list[Course]:
    """The network that ships, and for cross-validation one without each fold, each from its own parent."""
    folds = [replace(course, path=f"fold{fold}/{course.path}", without=fold) for fold in range(data.FOLDS)]
    return [replace(each, parent=parent) for each, parent in zip([course, *folds], parents, strict=True)]


def _refiner_source(options: argparse.Namespace, settings: AdaptiveSettings) -> partial:
    return partial(refiner.refiner_samples, data.photographs(options.data), data.micrographs(options.data), settings)


def _tracker_source(options: argparse.Namespace, settings: AdaptiveSettings) -> partial:
    sequences = [data.sequence(options.data, name) for name in data.sequence_names(options.data)]
    return partial(tracker.tracker_samples, data.photographs(options.data), sequences, settings)


def stills(options: argparse.Namespace) -> None:
    courses = [
        Course("outline.onnx", OUTLINE, "outline", mask_loss, 64),
        Course("edge.onnx", EDGE, "edge", mask_loss, 128),
        Course("embedding.onnx", EMBEDDING, "matching", matching_loss, 32),
    ]
    streams = {
        "outline": Stream(OUTLINE.inputs + 2, refiner.OUTLINE_SIDE, 110_000),
        "edge": Stream(EDGE.inputs + 2, refiner.EDGE_SIDE, 200_000),
        "matching": Stream(10, matching.SIDE, 40_000),
    }
    sources = {
        _refiner_source(options, AdaptiveSettings()): 0.83,
        partial(matching.matching_samples, data.photographs(options.data)): 0.17,
    }
    fit(courses, streams, sources, options.out, options.minutes, options.seed)


def video(options: argparse.Namespace) -> None:
    courses = _with_folds(Course("tracker.onnx", TRACKER, "tracker", mask_loss, 48), ["outline.onnx"] * 4)
    streams = {"tracker": Stream(TRACKER.inputs + 2, tracker.SIDE, 60_000)}
    sources = {_tracker_source(options, AdaptiveSettings()): 1.0}
    fit(courses, streams, sources, options.out, options.minutes, options.seed)


def objectness(options: argparse.Namespace) -> None:
    fit_objectness(data.photographs(options.data), options.out, options.model, options.seed)


def deep(options: argparse.Namespace) -> None:
    settings = AdaptiveSettings("deep", options.model)
    outline, following = (replace(design, inputs=design.inputs + DEEP_PLANES) for design in (OUTLINE, TRACKER))
    parents = ["tracker.onnx", *(f"fold{fold}/tracker.onnx" for fold in range(data.FOLDS))]
    courses = [
        Course("outline-deep.onnx", outline, "outline", mask_loss, 64, parent="outline.onnx", rate=1.5e-3),
        *_with_folds(Course("tracker-deep.onnx", following, "tracker", mask_loss, 48, rate=1.5e-3), parents),
    ]
    streams = {
        "outline": Stream(outline.inputs + 2, refiner.OUTLINE_SIDE, 35_000),
        "tracker": Stream(following.inputs + 2, tracker.SIDE, 28_000),
    }
    sources = {_refiner_source(options, settings): 0.35, _tracker_source(options, settings): 0.65}
    fit(courses, streams, sources, options.out, options.minutes, options.seed)


STAGES = {stage.__name__: stage for stage in (stills, video, objectness, deep)}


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
    # Thread pools and CUDA do not survive a fork, so each stage has a process and each process one thread.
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
