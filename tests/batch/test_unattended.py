import os
import pty
import resource
import signal
import subprocess
from contextlib import suppress

from benchmarks import robustness
from benchmarks.small_inputs import write_pairs
from regioncli.jobs.store import open_store
from tests.batch.running import COMMAND, report, run, stamps, wait_until


def test_runs_killed_at_random_moments_end_like_an_undisturbed_one(tmp_path):
    tally = robustness.kills(tmp_path, runs=3)
    assert (tally["damaged"], tally["wrong"]) == (0, 0)
    assert tally["killed"]


def test_damaged_files_give_a_named_error_or_a_result(tmp_path):
    tally = robustness.damage(tmp_path, 130)
    assert (tally["wrong"], tally["stray lines"], tally["named"] + tally["valid"]) == (0, 0, 130)


def test_an_oversized_image_is_refused_in_little_memory(tmp_path):
    figures = robustness.limit(tmp_path)
    assert (figures.status, figures.megabytes < 200) == (1, True)


def test_a_second_run_on_a_folder_says_so_and_exits(tmp_path):
    with open_store(tmp_path / "out/.regioncli"):
        done = run("refine", *write_pairs(tmp_path, 1), "-o", tmp_path / "out")
    assert (done.returncode, "another run" in done.stderr, stamps(tmp_path / "out")) == (1, True, {})


def test_a_full_disk_is_named_and_the_next_run_finishes(tmp_path):
    arguments = "refine", *write_pairs(tmp_path, 60), "-o", tmp_path / "out", "--method", "kde", "--iterations", 1
    done = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64_000, 64_000)))
    assert (done.returncode, "free space" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert 0 < len(stamps(tmp_path / "out")) < 60
    assert run(*arguments).returncode == 0
    assert len(report(tmp_path / "out")) == len(stamps(tmp_path / "out")) == 60


def test_ctrl_c_stops_the_run_and_its_workers(tmp_path):
    command = [*COMMAND, "refine", *write_pairs(tmp_path, 1000), "-o", tmp_path / "out"]

    def in_the_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, process_group=0, preexec_fn=in_the_foreground) as process:
        wait_until((tmp_path / "out/0.png").exists)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]  # ends only when the workers have closed standard error too
    assert (process.returncode, errors.splitlines()) == (130, [b"Interrupted; run the same command again to go on."])
    assert len(stamps(tmp_path / "out")) < 1000


def test_a_terminal_gets_a_bar_and_a_tally(tmp_path):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "refine", *write_pairs(tmp_path, 2), "-o", tmp_path / "out"]
    subprocess.run(command, stderr=terminal, check=True, env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while text := os.read(screen, 4096):
            shown += text
    os.close(screen)
    assert b"0/2" in shown
    assert b"2 ok; see" in shown
