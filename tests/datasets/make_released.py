"""Make released.zip: inputs and outputs of release 0.1.0. Run this with that release first on PYTHONPATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.tracking.clips import save_frames, save_mask

RUNS = {
    "refined": "refine frames masks -o refined --report refined/report.json",
    "cleaned": "resegment-labels frames masks -o cleaned",
    "instances.json": "refine frames masks -o instances.json --format coco",
    "refined.json": "refine frames instances.json -o refined.json",
    "tracked": "track-roi frames mask.png -o tracked",
    "tracked.json": "track-roi frames mask.png -o tracked.json",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        save_frames(range(1, 5), f"{folder}/frames")
        for name, number in (("mask.png", 1), ("masks/f1.png", 2), ("masks/f2.png", 3)):
            save_mask(f"{folder}/{name}", number)
        for arguments in RUNS.values():
            subprocess.run([sys.executable, "-m", "regioncli", *arguments.split()], cwd=folder, check=True)
        shutil.make_archive(str(Path(__file__).with_name("released")), "zip", folder)
