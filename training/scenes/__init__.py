"""Still scenes with their ground truth: photographs and micrographs, and drawn stand-ins for other kinds of image."""

from collections.abc import Callable, Mapping

from numpy.random import Generator

from regioncli.learning.randomness import pick
from regioncli.learning.scenes import Scene
from training.data import Corpus
from training.scenes import drawn, faint, photographed

KINDS = {
    photographed.photograph: 43,
    photographed.cut_by_teacher: 6,
    photographed.thing: 6.5,
    photographed.crowd: 7,
    photographed.frame: 4,
    photographed.garment: 4,
    photographed.segment: 1,
    photographed.micrograph: 8,
    drawn.shapes: 4,
    drawn.cells: 2,
    drawn.tiling: 5,
    faint.lesion: 11,
    faint.patch_of_photograph: 4.5,
    faint.curves: 4.5,
    faint.roofs: 2.5,
}
WITHOUT_TEACHER = {photographed.thing: 0, photographed.cut_by_teacher: 0}
EXACT_EDGES = {photographed.thing: 0.2, photographed.garment: 0.2, photographed.frame: 0.5, photographed.segment: 0}
"""Coarse labels teach a network to hedge at clean edges."""
MORE_OBJECTS = dict.fromkeys((photographed.photograph, photographed.cut_by_teacher, photographed.crowd), 2)


def still(rng: Generator, corpus: Corpus, factors: Mapping[Callable, float] | None = None) -> Scene:
    """The kinds in `factors` come so many times as often as usual."""
    return pick(rng, {kind: share * (factors or {}).get(kind, 1) for kind, share in KINDS.items()})(rng, corpus)
