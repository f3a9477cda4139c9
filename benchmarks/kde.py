"""The paper's rule beside two plain loops that give the same labels, in CPU seconds on one core.

    python -m benchmarks.kde DATA

DATA holds labels/bsds. The compiled loop needs a C compiler.
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.labels import read_set
from regioncli.refining.paper import refine_by_kde
from regioncli.settings.refine import KdeSettings

ONE_PASS_IN_C = """
void vote(int height, int width, int radius, const unsigned char *image, const double *kernel,
          const int *labels, int *chosen, double *sums, int *seen) {
    for (int y = 0; y < height; y++) for (int x = 0; x < width; x++) {
        int here = y * width + x, count = 0, best = labels[here];
        for (int v = y < radius ? 0 : y - radius; v <= y + radius && v < height; v++)
            for (int u = x < radius ? 0 : x - radius; u <= x + radius && u < width; u++) {
                if ((v - y) * (v - y) + (u - x) * (u - x) >= radius * radius) continue;
                int there = v * width + u, square = 0;
                for (int b = 0; b < 3; b++) {
                    int step = image[3 * here + b] - image[3 * there + b];
                    square += step * step;
                }
                if (sums[labels[there]] == 0) seen[count++] = labels[there];
                sums[labels[there]] += kernel[square];
            }
        for (int i = 0; i < count; i++) if (sums[seen[i]] > sums[best]) best = seen[i];
        for (int i = 0; i < count; i++) sums[seen[i]] = 0;
        chosen[here] = best;
    }
}
"""


def loop_over_shifts(image, mask, settings):
    radius, (height, width) = int(settings.spatial_bandwidth), mask.shape
    colors = np.moveaxis(image, 2, 0).astype(np.float32, order="C")
    padded = np.pad(colors, ((0, 0), (radius, radius), (radius, radius)))
    for _ in range(settings.iterations):
        signs, lead = np.pad(np.where(mask, np.float32(1), np.float32(-1)), radius), np.zeros(mask.shape)
        for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
            if (y - radius) ** 2 + (x - radius) ** 2 < radius**2:
                steps = padded[:, y : y + height, x : x + width] - colors
                weights = np.exp(np.einsum("byx,byx->yx", steps, steps) / (-2 * settings.color_bandwidth**2))
                lead += weights * signs[y : y + height, x : x + width]
        mask = np.where(lead == 0, mask, lead > 0)
    return mask


def compile_loop(folder):
    library = Path(folder, "vote.so")
    subprocess.run(
        ["cc", "-O3", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=ONE_PASS_IN_C, text=True, check=True
    )
    vote = ctypes.CDLL(str(library)).vote

    def compiled_loop(image, labels, settings):
        kernel = np.exp(-np.arange(3 * 255**2 + 1) / (2 * settings.color_bandwidth**2))
        labels, sums, seen = labels.astype(np.int32), np.zeros(labels.max() + 1), np.zeros(labels.size, np.int32)
        for _ in range(settings.iterations):
            chosen = np.empty_like(labels)
            arrays = (image, kernel, labels, chosen, sums, seen)
            vote(*labels.shape, int(settings.spatial_bandwidth), *(array.ctypes for array in arrays))
            labels = chosen
        return labels

    return compiled_loop


def race(title, peer, cases, settings):
    ours = theirs = different = 0
    for image, labels in cases:
        started = time.process_time()
        result, _ = refine_by_kde(image, labels, settings)
        halfway = time.process_time()
        different += np.count_nonzero(peer(image, labels, settings) != result)
        ours, theirs = ours + halfway - started, theirs + time.process_time() - halfway
    print(
        f"{title}: {ours / len(cases):.2f} s, {peer.__name__} {theirs / len(cases):.1f} s, "
        f"{theirs / ours:.1f}x, {different} pixels differ"
    )


def rough_object(image, truth):
    """At 320 x 240, the segment in the middle of the image, coarsened."""
    coarse = cv2.resize(np.float32(truth == truth[160, 240]), (20, 15), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA), cv2.resize(coarse, (320, 240)) > 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=3)
    args = parser.parse_args()
    scenes = [scene for scene in read_set(args.data / "labels/bsds", "oversegmented") if scene[1].shape == (321, 481)]
    scenes = sorted(scenes, key=lambda scene: abs(int(scene[1].max()) - 4500))[: args.images]
    cv2.setNumThreads(1)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        objects = [rough_object(image, truth) for image, _, truth in scenes]
        race("2 classes, 320 x 240, radius 32", loop_over_shifts, objects, KdeSettings())
        race("4,500 labels, 481 x 321, radius 24", compile_loop(folder), [s[:2] for s in scenes], KdeSettings(24))


if __name__ == "__main__":
    main()
