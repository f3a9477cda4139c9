"""Files of learnt weights. Using one needs no extra."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from regioncli import refine, save_weights
from regioncli.cli import main
from regioncli.errors import UsageError
from regioncli.networks import SHIPPED, Weights
from regioncli.weights_file import encode_weights
from tests.adaptive.scenes import RED, disc, painted

TRUTH = disc((64, 64), 32, 32, 20)
IMAGE, ROUGH = painted((TRUTH, RED)), np.roll(TRUTH, 3, 0)
WHOLE = encode_weights(Weights({"edge": SHIPPED.model("edge")}))


def archive(manifest, **models):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("manifest.json", json.dumps({"kind": "regioncli weights", "format": 1} | manifest))
        for name, model in models.items():
            file.writestr(f"{name}.onnx", model)
    return buffer.getvalue()


def test_a_saved_file_gives_the_results_of_its_weights(tmp_path):
    save_weights(Weights({"edge": SHIPPED.model("edge")}), tmp_path / "mine.weights")
    assert (
        refine(IMAGE, ROUGH, weights=tmp_path / "mine.weights").probability == refine(IMAGE, ROUGH).probability
    ).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (WHOLE[: len(WHOLE) // 2], "damaged"),
        (WHOLE[:5000] + bytes(8) + WHOLE[5008:], "damaged"),
        (pickle.dumps({"outline": 1}), "no weights file"),
        (archive({"networks": ["edge"]}), "damaged"),
        (archive({"networks": ["edge"]}, edge=b"not a model"), "damaged"),
        (archive({"networks": ["edge"]}, edge=SHIPPED.model("embedding")), "damaged"),
        (archive({"networks": ["hair"], "format": 2}), "format 2.*upgrade"),
    ],
    ids=["empty", "cut", "bits changed", "a pickle", "a model missing", "no model", "another model", "newer"],
)
def test_a_damaged_file_is_refused_before_any_work(tmp_path, content, message):
    (tmp_path / "mine.weights").write_bytes(content)
    with pytest.raises(UsageError, match=f"mine.weights.*{message}"):
        refine(IMAGE, ROUGH, weights=tmp_path / "mine.weights")
    Image.fromarray(IMAGE).save(tmp_path / "a.jpg")
    Image.fromarray(ROUGH).save(tmp_path / "a.png")
    paths = [str(tmp_path / name) for name in ("a.jpg", "a.png", "out", "mine.weights")]
    done = CliRunner().invoke(main, ["refine", *paths[:2], "-o", paths[2], "--weights", paths[3]])
    assert done.exit_code == 2 and "mine.weights" in done.output and not (tmp_path / "out").exists()


def test_weights_that_would_go_unused_are_refused():
    with pytest.raises(UsageError, match="default features"):
        refine(IMAGE, ROUGH, weights=Weights(), features="deep")
    with pytest.raises(UsageError, match="weights is not used"):
        refine(IMAGE, ROUGH, weights=Weights(), method="kde")
