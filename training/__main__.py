"""python -m training DATA: fit the networks of regioncli/weights, stage by stage. See docs/methods.md."""

import argparse
import multiprocessing
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits

from regioncli.settings.adaptive import AdaptiveSettings
from regioncli.settings.track import FollowingSettings
from training import data, matching, refiner, tracker
from training.loop import Source, fit
from training.objectness import fit_objectness
from training.samples import mask_loss
from training.streams import Stream
from training.student import Course
from training.unet import Design

OUTLINE = Design(inputs=14, widths=(24, 48, 96, 96))
EDGE = Design(inputs=9, widths=(16, 32, 48), whole_view=False)
EMBEDDING = Design(inputs=3, widths=(16, 32, 80, 128), outputs=24, head=1, whole_view=False)
TRACKER = Design(inputs=35, widths=(32, 48, 96, 96))


def _mask_stream(name: str, side: int, design: Design, gigabytes: float) -> Stream:
    return Stream(name, side, design.inputs + 2, gigabytes)


def _outline_course(name: str, design: Design, gigabytes: float) -> Course:
    stream = _mask_stream("outline", refiner.OUTLINE_SIDE, design, gigabytes)
    return Course(name, design, stream, mask_loss, batch=12, parent="outline")


def _tracker_courses(name: str, design: Design, gigabytes: float) -> list[Course]:
    """The network that ships, and its twin that is scored on the held-back sequences."""
    stream = _mask_stream("tracker", tracker.SIDE, design, gigabytes)
    course = Course(name, design, stream, partial(mask_loss, floor=0.03), batch=10, parent="tracker")
    return [course, replace(course, scored=True)]


def _tracker_source(options: argparse.Namespace, settings: FollowingSettings) -> Source:
    sequences = [
        (data.sequence(options.data, name), held_back)
        for held_back in (False, True)
        for name in data.sequence_names(options.data, held_back)
    ]
    return partial(tracker.tracker_samples, data.photographs(options.data), sequences, settings)


def _fit(options: argparse.Namespace, courses: list[Course], sources: dict[Source, float]) -> None:
    fit(courses, sources, options.out, options.minutes, options.seed)


def stills(options: argparse.Namespace) -> None:
    scenes = data.Stills.read(options.data)
    pairs = Stream("matching", matching.SIDE, matching.PLANES, 20, partial(matching.add_tokens, options.model))
    courses = [
        _outline_course("outline", OUTLINE, gigabytes=30),
        Course("edge", EDGE, _mask_stream("edge", refiner.EDGE_SIDE, EDGE, gigabytes=6), mask_loss, batch=32),
        Course("embedding", EMBEDDING, pairs, matching.matching_loss, batch=10),
    ]
    sources = {
        partial(refiner.refiner_samples, scenes, AdaptiveSettings()): 0.74,
        partial(refiner.fine_scale_samples, scenes): 0.03,
        partial(matching.matching_samples, scenes.photographs): 0.23,
    }
    _fit(options, courses, sources)


def video(options: argparse.Namespace) -> None:
    _fit(
        options, _tracker_courses("tracker", TRACKER, gigabytes=60), {_tracker_source(options, FollowingSettings()): 1}
    )
    for name in ("embedding.onnx", "edge.onnx"):
        shutil.copy(options.out / name, options.out / "held-out")


def objectness(options: argparse.Namespace) -> None:
    fit_objectness(data.photographs(options.data), options.out, options.model, options.seed)


def deep(options: argparse.Namespace) -> None:
    settings = FollowingSettings("deep", options.model)
    courses = [
        *_tracker_courses("tracker-deep", replace(TRACKER, inputs=TRACKER.inputs + 6), gigabytes=32),
        _outline_course("outline-deep", replace(OUTLINE, inputs=OUTLINE.inputs + 4), gigabytes=14),
    ]
    refining = partial(refiner.refiner_samples, data.Stills.read(options.data), settings)
    sources = {_tracker_source(options, settings): 0.7, refining: 0.3}
    _fit(options, [replace(course, rate=7e-4) for course in courses], sources)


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
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # asking for a GPU would otherwise bar forked workers from it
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
