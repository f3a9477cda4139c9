"""`--features deep`. The tests on the real model run where the extra is installed."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from regioncli import refine, refine_objects, track_roi
from regioncli.density import backbone
from regioncli.errors import UsageError
from tests.adaptive.scenes import iou
from tests.adaptive.test_no_harm import photo
from tests.adaptive.test_refine import sample

SAMPLES = Path(__file__).parents[2] / "sample_data"
needs_extra = pytest.mark.skipif(not find_spec("torch"), reason="needs the extra deep")


def test_without_the_extra_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setattr(backbone, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"^--features deep needs .*pip install '\.\[deep\]'$"):
        backbone.check_available(None)


def test_the_default_imports_nothing_heavy():
    script = (
        "import sys, numpy, regioncli; mask = numpy.pad(numpy.ones((9, 9), bool), 9); regioncli.refine(mask, mask);"
        "list(regioncli.track_roi([mask] * 2, mask)); print({'torch', 'huggingface_hub', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@needs_extra
def test_with_no_network_and_no_cache_one_line_says_what_to_do(tmp_path):
    arguments = "refine", SAMPLES / "images", SAMPLES / "masks", "-o", tmp_path / "out", "--features", "deep"
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-m", "regioncli", *arguments], env=offline, capture_output=True, text=True)
    assert done.returncode == 2 and "--model" in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


@needs_extra
@pytest.mark.parametrize(
    "config", [None, "{", '{"model_type": "bert"}', '{"model_type": "dinov2", "hidden_size": 384}']
)
def test_a_folder_without_the_whole_model_is_refused(tmp_path, config):
    if config:
        (tmp_path / "config.json").write_text(config)
        (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(UsageError, match="dinov2-small"):
        refine(*sample("horse")[:2], features="deep", model=str(tmp_path))


@needs_extra
def test_the_embedding_is_that_of_the_model_as_its_makers_run_it(monkeypatch):
    import torch

    transformers = pytest.importorskip("transformers")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(backbone, "load", backbone.load.__wrapped__)
    image = sample("horse")[0][: 9 * 14, : 12 * 14]
    pixels = (torch.tensor(image) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    model = transformers.Dinov2Model.from_pretrained(backbone.check_available(None))
    expected = model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:].detach()
    found = torch.from_numpy(backbone.embed(image, (9, 12), None)).flatten(0, 1)
    assert torch.cosine_similarity(found, expected).min() > 0.999


@needs_extra
def test_a_model_in_a_folder_refines_like_the_one_by_name():
    image, rough, truth = sample("horse")
    by_name = refine(image, rough, features="deep").mask
    assert 1 - iou(truth, by_name) < 0.5 * (1 - iou(truth, rough))
    assert (refine(image, rough, features="deep", model=str(backbone.check_available(None))).mask == by_name).all()


@needs_extra
def test_the_tokens_are_used_and_find_an_object_from_its_box():
    image, _, truth = photo("astronaut")
    left, top, width, height = cv2.boundingRect(truth.astype(np.uint8))
    default, deep = (
        iou(truth, refine_objects(image, boxes=[(left, top, left + width, top + height)], features=features)[0].mask)
        for features in ("default", "deep")
    )
    assert deep > max(default + 0.005, 0.9)


@needs_extra
def test_the_sample_clip_is_followed():
    frames, truths = (
        [np.asarray(Image.open(path)) for path in sorted((SAMPLES / "clip" / part).iterdir())[:10]]
        for part in ("frames", "truth")
    )
    last = list(track_roi(frames, truths[0], features="deep"))[-1]
    assert min(iou(truths[-1] == number, last.mask == number) for number in (1, 2)) > 0.975
