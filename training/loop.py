"""Fit networks on samples that worker processes keep making with the product's code and the latest weights."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import torch

from regioncli import networks
from training.samples import Sample
from training.streams import Stream
from training.student import Course, Student

Source = Callable[[np.random.Generator], Iterator[Sample]]
_EXPORT_SECONDS = 15
_MOST_REUSE = 16


def _make_samples(
    seed: list[int], sources: dict[Source, float], streams: dict[str, Stream], folder: Path, ready: Event
) -> None:
    """Give each source its share of this worker's time."""
    os.nice(5)
    rng, spent, loaded = np.random.default_rng(seed), dict.fromkeys(sources, 0.0), -np.inf
    ready.wait()
    while True:
        source, began = min(sources, key=lambda source: spent[source] / sources[source]), time.monotonic()
        if began > loaded + _EXPORT_SECONDS:
            networks.use_weights(folder)
            loaded = began
        try:
            for sample in source(rng):
                streams[sample.stream].send(sample)
        except Exception:  # one freak scene among thousands is no reason to lose the run
            traceback.print_exc(-2)
        spent[source] += time.monotonic() - began


def fit(courses: list[Course], sources: dict[Source, float], out: Path, minutes: float, seed: int) -> None:
    """Fit all courses side by side for `minutes`, on a GPU if there is one, and leave their networks in `out`."""
    streams = {course.stream.name: course.stream for course in courses}
    for stream in streams.values():
        stream.open()
    context = multiprocessing.get_context("fork")  # the workers share the data, and start before CUDA does
    ready = context.Event()
    for number in range(max(2, len(os.sched_getaffinity(0)) - 1)):
        context.Process(target=_make_samples, args=([seed, number], sources, streams, out, ready), daemon=True).start()
    torch.manual_seed(seed)
    device, rng = torch.device("cuda" if torch.cuda.is_available() else "cpu"), np.random.default_rng(seed)
    for stream in streams.values():
        stream.keep_on(device)
    students = [Student(course, out, device) for course in courses]

    def save() -> None:
        print(*(student.save() for student in students), sep=" | ", flush=True)

    save()
    ready.set()
    began = saved = time.monotonic()
    while (progress := (time.monotonic() - began) / (60 * minutes)) < 1:
        for stream in streams.values():
            stream.receive()
        fed = [one for one in students if one.steps * one.batch < _MOST_REUSE * (one.course.stream.received - 200)]
        for student in fed:
            student.step(rng, progress)
        if not fed:
            time.sleep(0.01)
        if time.monotonic() > saved + _EXPORT_SECONDS * (1 + 2 * progress):
            save()
            saved = time.monotonic()
    save()
