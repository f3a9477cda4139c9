"""What `refine` does with one sample."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from regioncli.datasets import patches
from regioncli.datasets.regions import Object, Regions
from regioncli.datasets.truth import true_patches
from regioncli.files.rasters import naming
from regioncli.jobs import scoring
from regioncli.jobs.deciding import memos
from regioncli.jobs.deciding.holding import fingerprint, hold_back
from regioncli.jobs.recipes import Request
from regioncli.jobs.samples import Loaded, Processed
from regioncli.refining.api import refine, refine_patches
from regioncli.reports.drawing import Drawing
from regioncli.reports.pictures import flattened
from regioncli.reports.review import previews
from regioncli.reports.tables import Row
from regioncli.results import Patch, RefinedObject, Refinement


def process(loaded: Loaded, request: Request) -> Processed:
    assert loaded.given
    return (_refine_objects if loaded.given.mask is None else _refine_map)(loaded, loaded.given, request)


def _refine_map(loaded: Loaded, given: Regions, request: Request) -> Processed:
    image, mask, truth = loaded.image.pixels, given.as_mask(), loaded.truth
    options = {"mask_kind": mask.kind if mask.soft else "ids", "ignore": mask.void, **asdict(request.settings)}
    with naming(loaded.image.path):
        work = partial(refine, image, mask.values, method=request.method, **options)
        refined, memo = memos.refined_map(loaded.item.memo, bool(request.pictures.soft), work)
    result = given.with_ids(refined.mask * np.uint8(255) if mask.soft else refined.mask)
    before, after = mask.labels, result.as_mask().labels
    area = int(np.count_nonzero(before))
    is_full = area == before.size and before.min() == before.max()
    change = Patch(0, 0, before), Patch(0, 0, after)
    row: Row = {
        # Masks that leave nothing to refine pass through, and the report says so.
        "status": "full" if is_full else {0: "empty", 1: "one-pixel"}.get(area, "ok"),
        "mask_read_as": given.description,
        "fingerprint": fingerprint(*change),
        **_confidences(refined),
    }
    held = hold_back(loaded.item.choices, [row], {0: change}, given.size)
    final = before if held else after
    row |= {"pixels_changed": int(np.count_nonzero(before != final)), "area": int(np.count_nonzero(final))}
    shown, unknown = [before, after], None
    if truth:
        compared = scoring.compare(truth, given, result)
        scored = compared._replace(results=compared.results[:1] * 2) if held else compared
        row |= scoring.score_maps(scored, ["_before", "_after"])
        shown, unknown = [*compared.results, compared.truth], compared.unknown
    drawing = Drawing(
        before,
        final,
        soft=lambda: (before != 0) * np.uint8(255) if held else refined.probability,
        views=lambda: [previews.view(image, *shown, unknown=unknown)],
    )
    return Processed(replace(given, verbatim=True) if held else result, [row], drawing, memo)


def _refine_objects(loaded: Loaded, given: Regions, request: Request) -> Processed:
    image, objects = loaded.image.pixels, given.objects
    chosen = [
        at for at, item in enumerate(objects) if item.is_region(request.annotations.from_boxes or given.only_boxes)
    ]
    before, boxes = [objects[at].patch for at in chosen], [objects[at].tag.kind == "box" for at in chosen]
    with naming(loaded.image.path):
        work = partial(refine_patches, image, before, boxes=boxes, method=request.method, **asdict(request.settings))
        found, memo = memos.refined_objects(loaded.item.memo, bool(request.pictures.soft), work)
    refined = dict(zip(chosen, found, strict=True))
    results = [outlined(item, refined.get(at)) for at, item in enumerate(objects)]
    results = [
        new if new.patch is old.patch else loaded.as_written(new) for old, new in zip(objects, results, strict=True)
    ]
    proposed = [results[at].patch for at in chosen]
    rows = [_row(loaded, item, results[at], refined.get(at)) for at, item in enumerate(objects)]
    changes = {at: (objects[at].patch, results[at].patch) for at in chosen}
    softs = {at: each.probability for at, each in refined.items()}
    for at in hold_back(loaded.item.choices, rows, changes, given.size):
        results[at] = item = objects[at]
        softs[at] = replace(item.patch, values=item.patch.values * np.uint8(255))
        rows[at] |= {"pixels_changed": 0, "area": item.area}
    after = [results[at].patch for at in chosen]
    truths = true_patches(loaded.truth, given, chosen)
    for at, old, new, true in zip(chosen, before, after, truths, strict=True):
        rows[at] |= scoring.score_object(old, new, true, given.size) | {"mask_read_as": given.description}
    drawing = Drawing(
        before,
        after,
        soft=lambda: flattened([*softs.values()], given.size),
        views=lambda: previews.object_views(image, before, proposed, truths),
        viewed=chosen,
    )
    empty: list[Row] = [{"status": "empty", "message": "it has no annotations"}]
    result, rows = replace(given, objects=results), rows or empty
    if loaded.truth:
        tallies = scoring.compare(loaded.truth, given, result).tallies
        rows[0]["tallies"] = dict(zip(["_before", "_after"], tallies, strict=True))
    return Processed(result, rows, drawing, memo)


def outlined(given: Object, refined: RefinedObject | None) -> Object:
    """The object with its new pixels, or the very same object if it was not refined or nothing was left of it."""
    soft = refined.probability if refined else patches.NOTHING
    patch = patches.cropped(soft.values >= 128, soft.top, soft.left)
    return given.outlined(patch) if patch.values.size else given


def _confidences(refined: Refinement | RefinedObject) -> Row:
    confidences = {"confidence": refined.confidence, "confidence_before": refined.given_confidence}
    return {name: round(float(value), 4) for name, value in confidences.items()}


def _row(loaded: Loaded, given: Object, result: Object, refined: RefinedObject | None) -> Row:
    tag, item = given.tag, loaded.item
    row: Row = {"annotation": tag.id, "label": tag.label, "title": f"{item.key}: {tag.id}"}
    where = f"{item.inputs[-1]}: annotation {tag.id}"
    if given.problem:
        return row | {"status": "failed", "message": f"{where} is copied unchanged: {given.problem}"}
    row |= {"shape": tag.kind, "area": result.area}
    if refined is None:
        why = "it has no area" if not given.has_area else "a box needs --from-boxes"
        why = "it is void" if tag.void else "it is background" if tag.background else why
        return row | {"status": "kept", "message": f"copied unchanged: {why}"}
    row |= {"status": "ok", "pixels_changed": patches.pixels_apart(given.patch, result.patch), **_confidences(refined)}
    row["fingerprint"] = fingerprint(given.patch, result.patch)
    vanished = {
        "status": "vanished",
        "confidence": 0.0,
        "message": f"{where} refines to nothing; it is copied unchanged",
    }
    return row | vanished if result is given else row
