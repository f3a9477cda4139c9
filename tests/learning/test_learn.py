"""`learn`, which runs where its extra is installed."""

import re
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import regioncli
from regioncli import learning
from regioncli.cli import main
from regioncli.errors import InputError, UsageError
from regioncli.learning.examples import Example, regions_of, scenes_of
from tests.adaptive.scenes import RED, disc, grown, iou, painted

needs_extra = pytest.mark.skipif(not (find_spec("torch") and find_spec("onnx")), reason="needs the extra learn")


def with_margin(seed):
    """A convention that no general model knows: the outline runs six pixels outside the spot."""
    rng = np.random.default_rng(seed)
    spot = disc((96, 96), *rng.integers(42, 54, 2), rng.integers(14, 22))
    return painted((spot, RED), seed=seed), grown(spot, 6)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def examples(tmp_path):
    for folder in ("images", "truth", "rough"):
        (tmp_path / folder).mkdir()
    for seed in range(6):
        image, truth = with_margin(seed)
        for folder, array in {"images": image, "truth": truth, "rough": np.roll(grown(truth, -4), 2, seed % 2)}.items():
            Image.fromarray(array).save(tmp_path / folder / f"{seed}.png")
    return tmp_path


def test_without_the_extra_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setattr(learning, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install '\.\[learn\]'$"):
        regioncli.learn([], [])


def test_a_large_example_becomes_small_scenes_that_keep_its_thin_parts():
    truth = np.zeros((3000, 4000), np.uint8)
    truth[1500:1504, 100:3900] = 1
    scenes = scenes_of(np.random.default_rng(0), Example(truth[..., None] * 200, regions_of(truth, False)), 5)
    assert len(scenes) == 5 and all(
        max(each.truth.shape) <= 420 and each.truth.sum(axis=0).max() == 4 for each in scenes
    )


def test_each_region_gets_the_rough_one_that_is_most_like_it():
    truth = disc((80, 160), 40, 40, 25) + 2 * disc((80, 160), 100, 40, 25).astype(np.uint8)
    rough = np.array([0, 9, 4])[np.roll(truth, 3, 0)]
    scenes = scenes_of(
        np.random.default_rng(0), Example(truth[..., None], regions_of(truth, False), regions_of(rough, False)), 9
    )
    assert [0.8 < iou(each.truth > 0.5, each.rough > 0.5) < 1 and each.neighbors.any() for each in scenes] == [
        True,
        True,
    ]


@needs_extra
def test_a_convention_is_learnt_and_the_weights_serve_refine(examples):
    weights = examples / "mine.weights"
    arguments = "learn", examples / "images", examples / "truth", "-o", weights, "--rough", examples / "rough"
    done = run(*arguments, "--effort", 0.15)
    given, default, learnt = map(float, re.findall(r"0\.\d{3}", done.output))
    assert done.exit_code == 0 and "Learning helped" in done.output and learnt > max(given, default) + 0.1
    image, truth = with_margin(99)
    rough = np.roll(grown(truth, -4), 2, 0)
    assert (
        iou(truth, regioncli.refine(image, rough, weights=weights).mask)
        > 0.9
        > iou(truth, regioncli.refine(image, rough).mask)
    )

    refining = "refine", examples / "images", examples / "rough", "-o", examples / "out", "-j", 1
    for options, is_learnt in (((), False), (("--weights", weights), True)):
        assert run(*refining, *options).exit_code == 0
        assert (iou(with_margin(0)[1], np.asarray(Image.open(examples / "out/0.png")) > 0) > 0.9) == is_learnt
    refused = run(*arguments)
    assert refused.exit_code == 2 and "--force" in refused.output


@needs_extra
def test_when_learning_does_not_help_the_weights_are_the_default():
    truths = [disc((96, 96), 48, 48, radius) for radius in range(20, 26)]
    shares = []
    images = [painted((truth, RED), noise=0) for truth in truths]
    lesson = regioncli.learn(images, truths, rough=truths, effort=0.02, progress=shares.append)
    assert not lesson.helped and not lesson.weights.replaced and lesson.default.iou > 0.99
    assert sum(shares) == pytest.approx(1) and (lesson.examples, lesson.held_back) == (6, 2)


@needs_extra
def test_too_few_examples_are_refused_and_nothing_is_written(examples):
    images, truths = zip(*map(with_margin, range(4)), strict=True)
    with pytest.raises(InputError, match=r"only 4 examples.*at least 5"):
        regioncli.learn(images, truths)
    for seed in (0, 1):
        (examples / f"images/{seed}.png").write_bytes(b"cut")
    done = run("learn", examples / "images", examples / "truth", "-o", examples / "mine.weights")
    assert done.exit_code == 1 and "0.png" in done.output and "at least 5" in done.output
    assert sorted(path.name for path in examples.iterdir()) == ["images", "rough", "truth"]
