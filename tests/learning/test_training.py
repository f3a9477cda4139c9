"""A smoke test of `training/`, on a few drawn images laid out as the manifest says."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from regioncli import refine, track_roi
from regioncli.networks import SHIPPED, Weights
from tests.adaptive.scenes import RED, disc, iou, painted

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
ROOT = Path(__file__).parents[2]


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


@pytest.fixture
def data(tmp_path):
    root = tmp_path / "data"
    for number in range(4):
        truth = disc((150, 180), 80 + 4 * number, 75, 40)
        image, mask = painted((truth, RED), seed=number), truth * np.uint8(255)
        for part in ("DUTS-TR", "DUTS-TE"):
            save(root / f"salient-object-detection/data/{part}/{part}-Image/sun_{number}.jpg", image)
            save(root / f"salient-object-detection/data/{part}/{part}-Mask/sun_{number}.png", mask)
        for folder in ("video/davis/{}/a", "video/davis/{}/b"):
            save(root / folder.format("frames") / f"{number}.jpg", image)
            save(root / folder.format("truth") / f"{number}.png", mask)
        save(root / f"labels/bsds/images/{number}.jpg", image)
        save(root / f"labels/bsds/truth/{number}.png", mask)
        save(root / f"clothing-co-parsing/photos/{number}.jpg", image)
        (root / "clothing-co-parsing/annotations/pixel-level").mkdir(parents=True, exist_ok=True)
        savemat(root / f"clothing-co-parsing/annotations/pixel-level/{number}.mat", {"groundtruth": mask})
        for folder, array in (("images", image), ("masks", mask)):
            save(root / f"kaggle-dsbowl-2018-dataset-fixes/stage1_train/{number}/{folder}/a.png", array)
    save(root / "stills/nuclei/images/3.png", image)
    return root


def test_every_stage_runs_and_makes_weights_that_work(data, tmp_path):
    pytest.importorskip("transformers")
    out = tmp_path / "out"
    command = (
        sys.executable,
        "-m",
        "training",
        data,
        "--out",
        out,
        "--start",
        ROOT / "regioncli/weights",
        "--length",
        "0.0003",
    )
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    made = {path.stem: path.read_bytes() for path in out.glob("*.onnx")}
    assert made.keys() == {path.stem for path in (ROOT / "regioncli/weights").glob("*.onnx")}
    # The networks that judge have seen next to nothing.
    weights = Weights({name: model for name, model in made.items() if "quality" not in name})
    truth = disc((96, 96), 48, 48, 30)
    assert iou(truth, refine(painted((truth, RED)), np.roll(truth, 4, 0), weights=weights).mask) > 0.95
    assert iou(truth, list(track_roi([painted((truth, RED))] * 2, truth, weights=weights))[-1].mask) > 0.9


def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    from regioncli.learning.samples import pack
    from regioncli.learning.trainer import Trainer
    from training.rounds import Recipe, train

    def samples(rng, weights):
        inputs = {"channels": rng.normal(0, 1, (9, 16, 16)).astype(np.float32)}
        return [pack(inputs, np.float32(weights.log_odds("edge", inputs) > 0))]

    recipe, train_on = Recipe("edge", samples, steps=10, rate=1e-3, batch=2, reuse=2, steps_a_round=2), Trainer.train_on
    train(recipe, SHIPPED.model("edge"), tmp_path / "whole", seed=1, workers=1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "train_on", lambda self, batch: train_on(self, batch) / (self.step - 7))
        train(recipe, SHIPPED.model("edge"), tmp_path / "stopped", seed=1, workers=2)
    train(recipe, SHIPPED.model("edge"), tmp_path / "stopped", seed=1, workers=2)
    whole, stopped = ((tmp_path / name / "edge.onnx").read_bytes() for name in ("whole", "stopped"))
    assert whole == stopped != SHIPPED.model("edge")


def test_an_exported_network_comes_back_whole_even_where_its_weights_are_equal():
    from regioncli.learning.export import float_model, restored

    network = restored("outline", SHIPPED.model("outline"))
    network.take_affinity.bias.data = network.take[1].bias.data.clone()
    again = restored("outline", float_model(network))
    assert all(map(torch.equal, network.parameters(), again.parameters()))
