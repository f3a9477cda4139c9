"""Fit networks on samples that worker processes keep making with the product's code and the latest weights."""

import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from regioncli import networks
from training.samples import Sample
from training.student import Course, Student

Source = Callable[[np.random.Generator], Iterator[Sample]]
_EXPORT_SECONDS = 15
_LEAST_REUSE, _MOST_REUSE = 2.5, 10


def _make_samples(seed: list[int], sources: dict[Source, float], folder: Path, queue) -> None:
    """Give each source its share of this worker's time."""
    rng, spent, loaded = np.random.default_rng(seed), dict.fromkeys(sources, 0.0), -np.inf
    while True:
        source, began = min(sources, key=lambda source: spent[source] / sources[source]), time.monotonic()
        if began > loaded + _EXPORT_SECONDS:
            networks.use_weights(folder)
            loaded = began
        try:
            for sample in source(rng):
                queue.put(sample)
        except Exception:  # one freak scene among thousands is no reason to lose the run
            traceback.print_exc(-2)
        spent[source] += time.monotonic() - began


def fit(courses: list[Course], sources: dict[Source, float], out: Path, minutes: float, seed: int) -> None:
    """Fit all courses side by side for `minutes`, and leave their networks in `out`."""
    torch.manual_seed(seed)
    students = {course.stream.name: Student(course, out) for course in courses}
    first, rng = students[courses[0].stream.name], np.random.default_rng(seed)

    def save() -> None:
        print(*(student.save() for student in students.values()), sep=" | ", flush=True)

    def receive() -> None:
        while True:
            while first.received > 500 + first.shown / _LEAST_REUSE:
                time.sleep(0.05)
            sample = queue.get()
            students[sample.stream].receive(sample)

    save()
    context = multiprocessing.get_context("fork")  # the workers share the data
    queue = context.Queue(256)
    for number in range(len(os.sched_getaffinity(0))):
        context.Process(target=_make_samples, args=([seed, number], sources, out, queue), daemon=True).start()
    threading.Thread(target=receive, daemon=True).start()
    began = saved = time.monotonic()
    while (progress := (time.monotonic() - began) / (60 * minutes)) < 1:
        fed = [student for student in students.values() if student.shown + 600 < _MOST_REUSE * student.received]
        for student in fed:
            student.step(rng, progress)
        if not fed:
            time.sleep(0.01)
        if time.monotonic() > saved + _EXPORT_SECONDS * (1 + progress):
            save()
            saved = time.monotonic()
    save()
