import os
import re
import unicodedata
from pathlib import Path

import pytest

from tests.batch.running import invoke


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(names):
    for path in map(Path, names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def dry_run(images="i", masks="m", out="o", truth=None, suffix="", more=()):
    options = [*(("--truth", truth) if truth else ()), *(("--mask-suffix", suffix) if suffix else ()), *more]
    return invoke("refine", images, masks, "-o", out, "--dry-run", *options)


def plan(*arguments, **options):
    """For each image, or mask without one, its mask and output or else its status."""
    lines = (re.split(r": | \+ | -> ", line) for line in dry_run(*arguments, **options).stdout.splitlines())
    return {
        first.partition("/")[2] or first: tuple(rest) if status == "to do" else status for status, first, *rest in lines
    }


def test_files_pair_by_relative_path_and_stem_in_natural_order():
    decomposed = unicodedata.normalize("NFD", "é猫")
    make(f"i/f10.JPG i/f2.jpeg i/s/f2.v1.Png i/{decomposed}.bmp i/alone.jpg i/notes.txt i/._f2.jpeg i/.cache/f2.jpg")
    make("m/f10.png m/f2.PNG m/s/f2.v1.npy m/é猫.png m/orphan.png m/Thumbs.db m/__MACOSX/f2.png")
    assert list(plan().items()) == [
        ("alone.jpg", "skipped"),
        ("orphan.png", "failed"),
        (f"{decomposed}.bmp", ("m/é猫.png", f"o/{decomposed}.png")),
        ("f2.jpeg", ("m/f2.PNG", "o/f2.png")),
        ("f10.JPG", ("m/f10.png", "o/f10.png")),
        ("s/f2.v1.Png", ("m/s/f2.v1.npy", "o/s/f2.v1.png")),
    ]


@pytest.mark.parametrize("suffix", ["_mask", "_mask.png"])
def test_masks_with_a_suffix_may_share_the_images_folder(suffix):
    make("i/a.png i/a_mask.png")
    assert plan(masks="i", suffix=suffix) == {"a.png": ("i/a_mask.png", "o/a.png")}


def test_single_files_pair_whatever_their_names():
    make("photo.jpg rough.png m/photo.png m/other.png")
    assert plan("photo.jpg", "rough.png", "done.png") == {"photo.jpg": ("rough.png", "done.png")}
    assert plan("photo.jpg") == {"photo.jpg": ("m/photo.png", "o/photo.png")}


def test_folders_inside_the_images_are_not_images_and_loops_end():
    make("i/a.jpg i/m/a.png i/o/a.png i/older/a.png i/older/.regioncli")
    Path("i/loop").symlink_to(".")
    assert list(plan(masks="i/m", out="i/o")) == ["a.jpg"]


@pytest.mark.parametrize(
    ("names", "arguments", "message"),
    [
        ("i/a.jpg i/a.png m/a.png", {}, "i/a.jpg and i/a.png would both be written to o/a.png"),
        ("i/a.jpg m/a.png m/a.tif", {}, "m/a.png and m/a.tif both claim"),
        ("i/a.jpg m/a_mask.png", {}, "--mask-suffix"),
        ("i/a.txt m/a.png", {}, "no images"),
        ("i/a.png", {"masks": "i"}, "--mask-suffix"),
        ("i/a.jpg m/a.png t/b.png", {"truth": "t"}, "truth"),
        ("i/a.jpg m/a.png", {"out": "m"}, "also the input folder m"),
        ("i/a.jpg m/a.png t/a.png", {"out": "i/../t", "truth": "t"}, "also the input folder t"),
        ("i/a.jpg m/a.png", {"out": "o.png"}, "give a folder"),
        ("i/a.jpg m/a.png", {"images": "i/a.jpg", "out": "o.jpg"}, "without loss"),
        ("i/a.jpg m/a.png", {"images": "i/a.jpg", "masks": "m/a.png", "out": "m"}, "replace the input m/a.png"),
    ],
)
def test_a_bad_plan_is_refused(names, arguments, message):
    make(names)
    done = dry_run(**arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.output


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("target", ["m/a.png", "t/a.png", "i/unpaired.png"])
def test_an_output_linked_to_an_input_is_refused(link, target):
    make("i/a.jpg i/unpaired.png m/a.png t/a.png o/other")
    link(Path(target).absolute(), "o/a.png")
    assert f"would replace the input {target}" in dry_run(truth="t").stderr


def test_images_with_a_suffix_pair_by_the_option_that_the_refusal_names():
    make("i/case_001_0000.png m/case_001.png")
    assert "--image-suffix _0000" in dry_run().stderr
    assert plan(more=["--image-suffix", "_0000"]) == {"case_001_0000.png": ("m/case_001.png", "o/case_001.png")}
