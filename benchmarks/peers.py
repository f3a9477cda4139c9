"""What a user would script instead. Nothing of the product is imported, so that start-up is theirs alone.

    python -m benchmarks.peers grabcut|guided|box-grabcut|sam-still|copy IMAGES MASKS OUT
    python -m benchmarks.peers flow-grabcut|sam FRAMES MASK OUT

`copy` only reads the files and writes the mask: the floor under every method.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np


def _cut(image: np.ndarray, states: np.ndarray, rounds: int) -> np.ndarray:
    cv2.setRNGSeed(0)
    cv2.grabCut(image, states, None, np.zeros((1, 65)), np.zeros((1, 65)), rounds, cv2.GC_INIT_WITH_MASK)
    return (states == cv2.GC_FGD) | (states == cv2.GC_PR_FGD)


def grabcut(image: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Three rounds on a band of 7% of the object's size to each side of the outline."""
    area = np.count_nonzero(rough)
    if min(area, rough.size - area) <= 10:
        return rough
    depth = sum(cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (rough, ~rough))
    # OpenCV numbers the states so that "probably" adds two.
    return _cut(image, (rough + 2 * (depth <= max(2, 0.07 * area**0.5))).astype(np.uint8), 3)


def box_grabcut(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    states = box * np.uint8(cv2.GC_PR_FGD)
    if box.all():
        states[[0, -1]] = states[:, [0, -1]] = cv2.GC_BGD
    return _cut(image, states, 5)


def guided(image: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """He, Sun and Tang's guided filter on the grey image, with a radius of 6% of the object's size."""
    mean = partial(cv2.blur, ksize=(2 * max(2, int(0.06 * np.count_nonzero(rough) ** 0.5)) + 1,) * 2)
    guide, values = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32), rough.astype(np.float32)
    guide_mean, values_mean = mean(guide), mean(values)
    slope = (mean(guide * values) - guide_mean * values_mean) / (mean(guide * guide) - guide_mean**2 + 30)
    return mean(slope) * guide + mean(values_mean - slope * guide_mean) > 0.5


def flow_grabcut(frames: Iterator[np.ndarray], mask: np.ndarray) -> Iterator[np.ndarray]:
    solver, earlier = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), None
    places = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in mask.shape[::-1])))
    for frame in frames:
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        if earlier is not None:
            carried = cv2.remap(np.float32(mask), places + solver.calc(grey, earlier, None), None, cv2.INTER_LINEAR)
            mask = grabcut(frame, carried > 0.5)
        earlier = grey
        yield mask


_SAM, _SAM_SIDE = "facebook/sam2.1-hiera-tiny", 1024


def _sam_pixels(image: np.ndarray):
    import torch

    pixels = (cv2.resize(image, (_SAM_SIDE, _SAM_SIDE))[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (
        0.229,
        0.224,
        0.225,
    )
    return torch.from_numpy(pixels).float().permute(2, 0, 1)


@cache
def _sam_for_stills():
    import torch
    from transformers import Sam2Model

    torch.set_num_threads(cv2.getNumThreads())
    return Sam2Model.from_pretrained(_SAM)


def sam_still(image: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """SAM 2.1 tiny as transformers runs it by default, prompted with the rough mask and its box."""
    import torch

    left, top, width, height = cv2.boundingRect(rough.view(np.uint8))
    box = np.array([left, top, left + width, top + height]) * _SAM_SIDE / np.tile(rough.shape[::-1], 2)
    prompt = torch.from_numpy(8 * cv2.resize(np.float32(rough), (256, 256), interpolation=cv2.INTER_AREA) - 4)
    with torch.inference_mode():
        found = _sam_for_stills()(
            _sam_pixels(image)[None],
            input_boxes=torch.from_numpy(box).float()[None, None],
            input_masks=prompt[None, None],
            multimask_output=False,
        )
    return cv2.resize(found.pred_masks[0, 0, 0].numpy(), rough.shape[::-1]) > 0


def sam(frames: Iterator[np.ndarray], mask: np.ndarray) -> Iterator[np.ndarray]:
    """SAM 2.1 tiny as transformers runs it by default, prompted with the first mask."""
    import torch
    from transformers import Sam2VideoInferenceSession, Sam2VideoModel

    model, side = Sam2VideoModel.from_pretrained(_SAM), (_SAM_SIDE, _SAM_SIDE)
    session = Sam2VideoInferenceSession(video_height=mask.shape[0], video_width=mask.shape[1], dtype=torch.float32)
    prompt = torch.from_numpy(cv2.resize(np.float32(mask), side) > 0.5).float()
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, prompt[None, None])
    session.obj_with_new_inputs = [1]
    for frame in frames:
        with torch.inference_mode():
            logits = model(session, frame=_sam_pixels(frame)).pred_masks
        yield cv2.resize(logits[0, 0].numpy(), mask.shape[::-1]) > 0


STILLS = {
    "grabcut": grabcut,
    "box-grabcut": box_grabcut,
    "guided": guided,
    "sam-still": sam_still,
    "copy": lambda image, rough: rough,
}
TRACKERS = {"flow-grabcut": flow_grabcut, "sam": sam}


def _read(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 127


def _write(out: Path, source: Path, mask: np.ndarray) -> None:
    cv2.imwrite(str(out / f"{source.stem}.png"), mask * np.uint8(255))


def _refine(name: str, out: Path, image: Path, mask: Path) -> None:
    _write(out, mask, STILLS[name](cv2.imread(str(image)), _read(mask)))


def main(name: str, images: Path, masks: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    paths = sorted(images.iterdir())
    if name in TRACKERS:
        for path, mask in zip(paths, TRACKERS[name](map(cv2.imread, map(str, paths)), _read(masks)), strict=True):
            _write(out, path, mask)
        return
    pairs = [(path, mask) for path in paths if (mask := masks / f"{path.stem}.png").exists()]
    with ProcessPoolExecutor(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        list(pool.map(partial(_refine, name, out), *zip(*pairs, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
