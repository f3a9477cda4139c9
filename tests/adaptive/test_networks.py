"""The runtime: it keeps to itself, and its integer arithmetic is safe on any processor."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from regioncli import channels
from regioncli.networks import SHIPPED

WEIGHTS = Path(__file__).parents[2] / "regioncli/weights"
SCRIPT = """
import os, numpy, regioncli
from pathlib import Path
mask = numpy.pad(numpy.ones((19, 19), bool), 9)
regioncli.refine(mask, mask)
list(regioncli.track_roi([mask] * 2, mask))
links = [os.readlink(each) for each in Path("/proc/self/fd").iterdir() if each.exists()]
print([link for link in links if link.startswith("socket:") or ".db" in link], "ORT_DISABLE_TELEMETRY" in os.environ)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_run_holds_no_socket_writes_nothing_at_home_and_leaves_the_environment_alone(tmp_path):
    inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    home = inherited | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=home, capture_output=True, text=True, input="")
    assert (done.stdout, done.stderr) == ("[] False\n", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("outline", channels.OUTLINE_CHANNELS),
        ("outline-deep", channels.OUTLINE_CHANNELS),
        ("edge", channels.EDGE_CHANNELS),
        ("tracker", channels.TRACKER_CHANNELS),
        ("tracker-deep", channels.DEEP_TRACKER_CHANNELS),
    ],
)
def test_each_network_takes_the_named_channels(name, names):
    assert SHIPPED.session(name).get_inputs()[0].shape[1] == len(names) == len(set(names))


@pytest.mark.parametrize("name", ["trunk", "outline", "outline-deep", "edge", "embedding", "tracker", "tracker-deep"])
def test_two_products_fit_the_16_bits_that_avx2_adds_them_in(name):
    onnx = pytest.importorskip("onnx")
    stored = map(onnx.numpy_helper.to_array, onnx.load_from_string(SHIPPED.model(name)).graph.initializer)
    kernels = [values for values in stored if values.dtype == np.int8 and values.ndim == 4]
    assert len(kernels) > 5 and 2 * 255 * max(np.abs(each.astype(int)).max() for each in kernels) < 2**15


def test_the_weights_leave_the_wheel_under_15_megabytes():
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 13e6
