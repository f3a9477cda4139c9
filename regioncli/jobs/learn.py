"""The `learn` job: read the examples, fine-tune, write the weights, and say what to expect of them."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from regioncli.datasets.formats import Reader
from regioncli.datasets.model import Sample
from regioncli.datasets.pairing import Sources, list_images, pair_up, reader_of, refuse_unused_options
from regioncli.datasets.regions import Regions
from regioncli.errors import InputError, UsageError
from regioncli.files.atomic import replacing
from regioncli.geometry import filled_from_nearest
from regioncli.jobs.console import complain, say
from regioncli.jobs.items import Item
from regioncli.jobs.overwrites import refuse_overwrites
from regioncli.jobs.samples import load_sample
from regioncli.jobs.scoring import true_mask
from regioncli.learning import check_available
from regioncli.learning.examples import Example, regions_of
from regioncli.refining.edges import in_bytes
from regioncli.results import Patch
from regioncli.settings.batch import MaskOptions
from regioncli.weights_file import encode_weights

if TYPE_CHECKING:
    from regioncli.learning.finetuning import Lesson


def learn_from_files(sources: Sources, out: Path, masks: MaskOptions, effort: float, seed: int, force: bool) -> int:
    """`sources.regions` are the corrected ones, and `sources.truth` any rough ones. Returns the number of failures."""
    check_available()
    corrected, rough = sources.open()
    assert corrected
    refuse_unused_options(masks, sources.mask_suffix, corrected, rough)
    pairing = pair_up(list_images(sources, corrected), corrected, rough)
    samples = [sample for sample in pairing.samples if sample.key not in pairing.unpaired]
    read = [each.path for sample in samples for each in (sample.image, sample.regions, sample.truth) if each]
    refuse_overwrites([Item("", inputs=read, outputs=[str(out)])])
    if out.exists() and not force:
        raise UsageError(f"{out} exists; give another name, or --force to replace it")
    failures = [verdict.message for verdict in pairing.unpaired.values() if verdict.status == "failed"]
    readers = reader_of(corrected, masks.for_truth), reader_of(rough, masks) if rough else None
    from regioncli.learning.finetuning import finetune

    bar = tqdm(total=100, leave=False, disable=not sys.stderr.isatty(), bar_format="{l_bar}{bar}| {remaining} left")
    try:
        with replacing(out) as draft, bar:
            draft.touch()  # a folder that cannot be written is found before the work
            examples = _examples(samples, *readers, masks.axes, failures)
            lesson = finetune(
                examples, len(samples), seed, effort, lambda share: bar.update(min(100 * share, 100 - bar.n))
            )
            draft.write_bytes(encode_weights(lesson.weights))
    finally:
        for message in failures:
            complain(message)
    _say_what_to_expect(lesson, out, rough is not None)
    return len(failures)


def _examples(
    samples: Sequence[Sample], corrected: Reader, rough: Reader | None, axes: str | None, failures: list[str]
) -> Iterator[Example]:
    for sample in samples:
        try:
            image, truth, given = load_sample(sample, corrected, rough, axes)
        except InputError as error:
            failures.append(str(error))
            continue
        assert truth and sample.regions
        failures += truth.problems(sample.regions.path)
        truth = truth if truth.mask is None else replace(truth, mask=true_mask(truth))
        yield Example(image.pixels, _patches(truth), _patches(given) if given else ())


def _patches(regions: Regions) -> list[Patch]:
    """Boxes and crowds outline nothing."""
    if (mask := regions.mask) is None:
        return [
            replace(each.patch, values=in_bytes(each.patch.values))
            for each in regions.objects
            if each.is_region() and not each.tag.crowd
        ]
    return regions_of(
        mask.values if mask.void is None else filled_from_nearest(mask.values, mask.values == mask.void), mask.soft
    )


def _say_what_to_expect(lesson: "Lesson", out: Path, is_real: bool) -> None:
    masks = "your rough masks" if is_real else "generated rough masks"
    say(f"Learnt from {lesson.examples - lesson.held_back} examples. On {lesson.held_back} others, with {masks}:")
    say(f"  {'':16}{'IoU':>6}  made worse")
    say(f"  {'as given':16}{lesson.given.iou:6.3f}")
    for name, score in (("default weights", lesson.default), ("new weights", lesson.learnt)):
        say(f"  {name:16}{score.iou:6.3f}  {score.made_worse:10.0%}")
    if lesson.helped:
        say(f"Learning helped. Use it with: regioncli refine IMAGES MASKS -o OUT --weights {out}")
    else:
        say(f"Learning did not help, so {out} behaves as the default does. More examples, or --rough, may change that.")
