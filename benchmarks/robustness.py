"""Checks that a batch can be left alone: scale, kills, damaged files and the size limit.

python -m benchmarks.robustness [scale] [kills] [damage] [limit]
"""

import csv
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import REGIONCLI, Cost, measure
from benchmarks.small_inputs import disc_image, encoded, oversized_png, rough_disc, save, write_pairs

COMMAND = [*REGIONCLI, "refine"]
# The cheapest settings, so that the time goes to the files and the bookkeeping, which are what is checked.
QUICK = [*COMMAND, "--method", "kde", "--spatial-bandwidth", "2", "--iterations", "1"]


def scale(folder: Path, counts: tuple[int, ...] = (2_000, 20_000)) -> dict[str, Cost]:
    figures = {}
    for count in counts:
        command = *QUICK, *write_pairs(folder / str(count), count), "-o", folder / str(count) / "out"
        figures[f"{count} pairs"] = measure(command)
        figures[f"{count} pairs, nothing to do"] = measure(command)
    return figures


def kills(folder: Path, runs: int = 50, pairs: int = 60) -> dict[str, int]:
    """Kill a run once a random number of its masks are written, run again, and compare with an undisturbed run."""
    images, masks = write_pairs(folder, pairs)
    subprocess.run([*QUICK, images, masks, "-o", folder / "whole"], check=True)
    expected, chance, tally = _contents(folder / "whole"), random.Random(0), Counter(killed=0, damaged=0, wrong=0)
    for run in range(runs):
        out, goal = folder / f"out{run}", chance.randrange(pairs)
        command = [*QUICK, images, masks, "-o", out]
        with subprocess.Popen(command) as process:
            while process.poll() is None and not (out.exists() and len([*out.iterdir()]) > goal):
                time.sleep(0.0002)
            time.sleep(chance.random() * 0.002)
            process.kill()
        tally["killed"] += process.returncode < 0
        tally["damaged"] += any(path.read_bytes() != expected[path.name] for path in out.glob("*.png"))
        tally["wrong"] += subprocess.run(command).returncode != 0 or _contents(out) != expected
    return dict(tally)


def _contents(out: Path) -> dict[str, object]:
    """Every file's name, with the bytes of the masks and the rows of the report."""
    with (out / "report.csv").open(newline="") as report:
        rows = [{**row, "seconds": None} for row in csv.DictReader(report)]
    return {path.name: path.suffix == ".png" and path.read_bytes() for path in out.iterdir()} | {"report.csv": rows}


def damage(folder: Path, count: int = 2_000) -> dict[str, int]:
    """Truncate or alter one file of each pair. Every pair must end as a mask or as an error that names that file."""
    chance, victims = random.Random(0), {}
    whole = {"images": (".png", encoded(disc_image(), ".png")), "masks": (".png", encoded(rough_disc(), ".png"))}
    samples = _samples()
    for index in range(count):
        role, suffix, data = samples[index % len(samples)]
        for side, (ending, content) in {**whole, role: (suffix, _spoil(data, chance))}.items():
            (folder / side).mkdir(exist_ok=True)
            (folder / side / f"{index}{ending}").write_bytes(content)
        victims[str(index)] = str(folder / role / f"{index}{suffix}")
    command = [*COMMAND, folder / "images", folder / "masks", "-o", folder / "out"]
    errors = subprocess.run(command, capture_output=True, text=True, timeout=60 + count).stderr
    written, tally = {path.stem for path in (folder / "out").iterdir()}, Counter(valid=0, named=0, wrong=0)
    with (folder / "out" / "report.csv").open(newline="") as report:
        for row in csv.DictReader(report):
            stem, message = Path(row["image"]).stem, row["message"]
            named = (
                victims[stem] in message and message in errors and "unexpected" not in message and "died" not in message
            )
            tally["valid" if row["status"] != "failed" and stem in written else "named" if named else "wrong"] += 1
    return {**tally, "stray lines": sum(not line.startswith("Error: ") for line in errors.splitlines())}


def _samples() -> list[tuple[str, str, bytes]]:
    image, mask = disc_image(), rough_disc()
    images = [(image, suffix, {}) for suffix in (".png", ".jpg", ".webp", ".bmp", ".npy")]
    images += [(image, ".jpg", {"progressive": True}), (image * np.uint16(16), ".tif", {"compression": "lzw"})]
    masks = [(mask, suffix, {}) for suffix in (".png", ".jpg", ".bmp", ".tif")]
    masks += [(Image.fromarray(mask).convert("P"), ".png", {}), (mask / np.float32(255), ".npy", {})]
    return [
        (role, suffix, encoded(pixels, suffix, **options))
        for role, forms in (("images", images), ("masks", masks))
        for pixels, suffix, options in forms
    ]


def _spoil(data: bytes, chance: random.Random) -> bytes:
    if chance.random() < 0.3:
        return data[: chance.randrange(len(data))]
    spoilt = bytearray(data)
    for _ in range(chance.randint(1, 4)):  # headers are small but matter most
        spoilt[chance.randrange(min(len(data), chance.choice([64, 256, len(data)])))] = chance.randrange(256)
    return bytes(spoilt)


def limit(folder: Path) -> Cost:
    (folder / "huge.png").write_bytes(oversized_png())
    mask = save(folder / "mask.png", rough_disc())
    return measure([*COMMAND, folder / "huge.png", mask, "-o", folder / "out.png"], check=False)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (scale, kills, damage, limit)}
    for name in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory() as scratch:
            print(name, checks[name](Path(scratch)), flush=True)
