"""Pairing results with their ground truth, in any formats and with no images."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from regioncli.datasets.formats import Reader
from regioncli.datasets.model import Dataset, Images, RegionsRef, Sample, Search
from regioncli.datasets.pairing import partners
from regioncli.datasets.regions import Regions
from regioncli.datasets.registry import format_named, open_dataset
from regioncli.datasets.stacks import by_plane
from regioncli.errors import InputError, UsageError
from regioncli.files.images import Picture
from regioncli.files.names import stem_key
from regioncli.mask_kinds import distinct
from regioncli.settings.batch import MaskOptions

_FILES_JUDGED = 20


def pair_results(
    results: Path, truth: Path, suffix: str, options: MaskOptions, as_frames: bool
) -> tuple[Dataset, Dataset, list[Sample]]:
    """Both data sets and their samples. A stack is one sample, unless it meets single frames or `as_frames` says so."""
    search = Search((suffix, ""), [results, truth])
    found, true = (open_dataset(path, search) for path in (results, truth))
    samples = _pair(found := format_named(found.format).named_by(found, true), true)
    if as_frames or not _has_pairs(samples):
        found, true = _planes(found, true, options), _planes(true, found, options.for_truth)
        samples = _pair(found, true)
    if not _has_pairs(samples):
        # A whole data set goes by the names of its images, and its folder by those of its labels.
        with suppress(InputError):
            found, true = (open_dataset(path, replace(search, own_images=True)) for path in (results, truth))
            samples = _pair(found := format_named(found.format).named_by(found, true), true)
    if not _has_pairs(samples):
        raise UsageError(f"nothing in {results} has its truth in {truth}; they pair by relative path and stem")
    return found, true, samples


def read_pair(sample: Sample, reader: Reader, truth_reader: Reader) -> tuple[Regions | None, Regions]:
    """The result is fitted to the truth, unless that states no size."""
    assert sample.truth
    format, page = truth_reader.format, sample.truth.page
    if sample.regions and reader.format.states_size and not (page.size if page else format.states_size):
        result = reader.read(sample.regions)
        return result, truth_reader.read(sample.truth, _blank(result, sample.regions.path))
    alike = [sample.regions] if sample.regions and reader.format.name == format.name else []
    truth = truth_reader.read(sample.truth, image := format.stand_in([sample.truth, *alike]))
    return sample.regions and reader.read(sample.regions, image or _blank(truth, sample.truth.path)), truth


def numbers_classes(dataset: Dataset, reader: Reader) -> bool:
    """Whether some of its label maps have ids past 1, so that one of 0 and 1 alone shows class 1, and not just any."""
    references = dataset.references if len(dataset.references) > 1 and not reader.format.holds_objects else []
    for reference in references[:: len(references) // _FILES_JUDGED + 1]:
        with suppress(InputError):  # it fails later, by itself
            mask = reader.read(reference).as_mask()
            if {*distinct(mask.ids).tolist()} - {0, 1, mask.void}:
                return mask.kind == "ids"
    return False


def _blank(regions: Regions, path: str) -> Picture:
    geo = regions.mask.coding.geo if regions.mask else ()
    return Picture(np.broadcast_to(np.uint8(0), regions.size), path, geo=geo)


def _has_pairs(samples: list[Sample]) -> bool:
    return any(sample.regions and sample.truth for sample in samples)


def _planes(dataset: Dataset, other: Dataset, options: MaskOptions) -> Dataset:
    """A stack's planes are named like the files of a folder, in their order, and else by their numbers."""
    names = [each.name for each in other.references if _is_listed(each, other)] if other.path.is_dir() else []
    return by_plane(dataset, Images(other.path if names else Path(), names), options, drawn_only=False)


def _pair(results: Dataset, truth: Dataset) -> list[Sample]:
    """A sample that lacks `regions` or `truth` has no partner."""
    # Names inside a file may be whole paths, so that side is looked up among the other's.
    turned = format_named(truth.format).one_file and not format_named(results.format).one_file
    seeking, listed = (truth, results) if turned else (results, truth)
    if not format_named(listed.format).one_file:
        listed = replace(listed, references=[each for each in listed.references if _is_listed(each, listed)])
    by_name = {reference.name: reference for reference in listed.references}
    single = listed.path.is_file() and len(by_name) == 1 and not format_named(listed.format).one_file
    names = Images(listed.path if listed.path.is_dir() else Path(), list(by_name), single, ids=listed.image_ids)
    pairs = partners(seeking, names)
    partner_of = {name: reference for reference, name in pairs}
    both: list[tuple[RegionsRef | None, RegionsRef | None]]
    both = [(partner_of.get(name), each) for name, each in by_name.items()]
    both += [(reference, None) for reference, name in pairs if name is None]
    samples = []
    is_one = results.path.is_file() and len(results.references) == 1 and not format_named(results.format).one_file
    for result, true in (pair[::-1] for pair in both) if turned else both:
        if result or not is_one:
            named = true if true and (not result or format_named(results.format).one_file) else result
            assert named
            samples.append(Sample(named.name, stem_key((true or named).name), None, result, true))
    return samples


def _is_listed(reference: RegionsRef, dataset: Dataset) -> bool:
    """An empty file says that its image has no objects."""
    path = Path(reference.path)
    return format_named(dataset.format).recognise(path) or not path.stat().st_size
