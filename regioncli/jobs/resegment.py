"""What `resegment-labels` does with one sample."""

from dataclasses import asdict, replace

import numpy as np

from regioncli.datasets.regions import Regions
from regioncli.datasets.truth import unknown_pixels
from regioncli.files.codings import Coding
from regioncli.files.rasters import naming
from regioncli.jobs import scoring
from regioncli.jobs.items import failed
from regioncli.jobs.recipes import Request
from regioncli.jobs.samples import Loaded, Processed
from regioncli.labels.api import resegment_labels
from regioncli.reports.columns import RESEGMENT_COUNTS
from regioncli.reports.drawing import Drawing
from regioncli.reports.review.previews import view


def process(loaded: Loaded, request: Request) -> Processed:
    item, image, given, truth, _ = loaded
    mask, relabel = given and given.as_mask(), request.options.relabel
    labels, void, coding = (
        (mask.values, mask.void, mask.coding)
        if mask
        else (None, None, Coding(geo=image.geo, calibration=image.calibration))
    )
    with naming(item.inputs[-1]):
        cleaned = resegment_labels(
            image.pixels, labels, method=request.method, ignore=void, relabel=relabel, **asdict(request.settings)
        )
    ids = cleaned.mask
    if relabel and coding.colors is not None and ids.max() < 1 << 16:
        ids = ids.astype(np.uint16)  # colours were read as 32-bit ids, which PNG would not hold
    if given and not relabel:
        result = given.with_ids(ids)
    else:
        result = Regions.of_ids(ids, replace(coding, colors=None, palette=None, bits=None, dtype=None), void)
    row = {
        "status": "ok",
        "labels_read_as": given.description if given else "none (Mean Shift)",
        "labels_kind": cleaned.kind,
        **{name: getattr(cleaned, name) for name in RESEGMENT_COUNTS},
        "area": int(np.count_nonzero((ids != 0) & (ids != void))),
    }
    true_ids = unknown = None
    if truth:
        true_ids, unknown = (true := truth.as_mask()).values, unknown_pixels(true)
        row |= scoring.score_segments(true_ids, unknown, {"before": cleaned.start, "after": ids})
    faults = map(failed, given.problems(item.inputs[-1]) if given else ())
    drawing = Drawing(
        cleaned.start,
        ids,
        None,
        lambda: [view(image.pixels, cleaned.start, ids, true_ids, unknown=unknown, regions=True)],
    )
    return Processed(result, [row, *faults], drawing)
