import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from benchmarks.small_inputs import write_pairs
from regioncli.errors import RegionError
from regioncli.jobs import cluster
from regioncli.jobs.items import Item
from tests.batch.running import COMMAND, Shout, invoke, report, stamps, wait_until

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_a_cluster_finishes_the_batch_though_a_worker_is_killed(tmp_path):
    images, masks = write_pairs(tmp_path, 240)
    out, contact = tmp_path / "out", tmp_path / "scheduler.json"
    with ExitStack() as started:

        def start(*command, **options):
            process = started.enter_context(subprocess.Popen(command, **options))
            started.callback(process.kill)
            return process

        def dask(role, *options):
            command = sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, "--scheduler-file", contact
            return start(*command, *options, stderr=subprocess.DEVNULL)

        dask("scheduler", "--port", "0")
        workers = [dask("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path) for _ in range(2)]
        with distributed.Client(scheduler_file=contact, timeout=100) as client:
            client.wait_for_workers(2, timeout=100)
        address = json.loads(contact.read_text())["address"]
        arguments = "refine", "images", "masks", "-o", "out", "--dask", address
        batch = start(*COMMAND, *arguments, cwd=tmp_path, stderr=subprocess.PIPE)
        wait_until(lambda: len(stamps(out)) > 5 or batch.poll() is not None)
        workers[0].kill()
        assert len(stamps(out)) < 240
        assert (batch.communicate(timeout=120)[1], batch.returncode) == (b"", 0)
    assert [row["status"] for row in report(out).values()] == ["ok"] * 240
    invoke("refine", images / "7.png", masks / "7.png", "-o", tmp_path / "local.png")
    assert (tmp_path / "local.png").read_bytes() == (out / "7.png").read_bytes()


def test_a_missing_scheduler_is_wrong_usage(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = invoke("refine", *write_pairs(tmp_path, 1), "-o", tmp_path / "out", "--dask", address)
    assert (done.exit_code, f"no dask scheduler answers at {address}" in done.stderr) == (2, True)


def test_no_workers_are_named_and_those_of_another_version_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.2)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local:
        arguments = "refine", *write_pairs(tmp_path, 1), "-o", tmp_path / "out", "--dask", local.scheduler_address
        done = invoke(*arguments)
        assert (done.exit_code, "has no workers" in done.stderr) == (1, True)
        local.scale(1)
        local.wait_for_workers(1)
        monkeypatch.setattr(cluster, "__version__", "99")
        done = invoke(*arguments)
    assert (done.exit_code, "this is 99" in done.stderr, stamps(tmp_path / "out")) == (2, True, {})


def test_a_run_ends_when_all_its_workers_have_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.5)
    (text := tmp_path / "a.txt").write_text("a")
    items = (Item(str(number), None, [str(text)], ["out"]) for number in range(50))
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        outcomes = cluster.run_on_cluster(Shout(), items, local.scheduler_address)
        assert next(outcomes)[1].files == {"out": b"A"}
        local.scale(0)
        with pytest.raises(RegionError, match="has no workers"):
            list(outcomes)
