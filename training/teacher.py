"""What SAM 2.1 tiny gives: regions that DUTS leaves unlabelled, and its own mistakes on DUTS's objects."""

import cv2
import numpy as np
import torch

from regioncli.geometry import bounds, resize
from regioncli.metrics import iou
from training.data import MANIFEST, Corpus
from training.segmenter import stored

_SIDE = 512
"""Half of what the model was made for, which is enough for photographs of 400 pixels and five times as quick."""
_CLICKS = 28
_LEAST_SCORE, _LEAST_STABILITY = 0.62, 0.8
_LEAST_IOU = 0.65
_MEAN, _DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def _model():
    from transformers import Sam2Config, Sam2Model

    source = {
        "pretrained_model_name_or_path": MANIFEST["teacher"]["model"],
        "revision": MANIFEST["teacher"]["revision"],
    }
    config = Sam2Config.from_pretrained(**source)
    config.prompt_encoder_config.image_size = _SIDE
    config.vision_config.backbone_feature_sizes = [[_SIDE // step] * 2 for step in (4, 8, 16)]
    return Sam2Model.from_pretrained(**source, config=config).eval()


def _masks(model, image: np.ndarray, **prompts: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Log-odds of three masks for each prompt, and their scores."""
    pixels = torch.from_numpy((resize(image, (_SIDE, _SIDE)) / np.float32(255) - _MEAN) / _DEVIATION).permute(2, 0, 1)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        found = model(pixels[None], **prompts)
    return found.pred_masks[0].flatten(0, 1).float().numpy(), found.iou_scores.flatten().float().numpy()


def _regions(model, rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Ids from 1, with 0 for what no sure mask covers. Larger masks go first, so that things stay whole."""
    clicks = torch.from_numpy(rng.uniform(8, _SIDE - 8, (1, _CLICKS, 1, 2))).float()
    labels = torch.ones(1, _CLICKS, 1, dtype=torch.int)
    log_odds, scores = _masks(model, image, input_points=clicks, input_labels=labels)
    areas, stable = (log_odds > -1).sum((1, 2)) + 1, (log_odds > 1).sum((1, 2))
    sure = np.flatnonzero((scores > _LEAST_SCORE) & (stable > _LEAST_STABILITY * areas - 12) & (stable > 12))
    ids = np.zeros(image.shape[:2], np.uint8)
    for number, index in enumerate(sure[np.argsort(-areas[sure] * (areas[sure] < 0.4 * log_odds[0].size))], 1):
        mask = (
            cv2.resize(
                cv2.GaussianBlur(log_odds[index], (0, 0), 0.6), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
            )
            > 0
        )
        _, pieces, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        mask &= (boxes[:, cv2.CC_STAT_AREA] > 0.1 * mask.sum())[pieces]
        if mask.any() and np.count_nonzero(ids[mask]) < 0.15 * mask.sum():
            ids[mask & (ids == 0)] = number
    return ids


def write_regions(corpus: Corpus, count: int, seed: int) -> None:
    rng, model = np.random.default_rng(seed), _model()
    scenes = [pair for pair in corpus.photographs.pairs if pair.image.name.startswith("sun_")]  # rooms and streets
    for number, index in enumerate(rng.permutation(len(scenes))[:count]):
        if not (path := corpus.regions_path(scenes[index])).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), _regions(model, np.random.default_rng([seed, number]), scenes[index].read()[0]))


def write_box_answers(corpus: Corpus, count: int, seed: int) -> None:
    """For an object's true box, the masks that mean that object, as the three planes of a picture."""
    model, pairs = _model(), corpus.photographs.pairs
    for index in np.random.default_rng([seed, 1]).permutation(len(pairs))[:count]:
        image, truth = pairs[index].read()
        if (path := corpus.box_answer_path(pairs[index])).exists() or truth.max() < 128:
            continue
        rows, columns = bounds(resize(truth, (_SIDE, _SIDE)) > 0)
        box = torch.tensor([[[columns.start, rows.start, columns.stop, rows.stop]]]).float()
        log_odds = _masks(model, image, input_boxes=box)[0]
        small = resize(truth, log_odds.shape[1:]) > 127
        if near := [plane for plane in log_odds if iou(plane > 0, small) > _LEAST_IOU]:
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), stored(np.dstack((3 * near)[:3])))
