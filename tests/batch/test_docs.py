import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.small_inputs import disc_region, save, write_pairs
from docs.make_commands import PAGE, reference
from regioncli.cli import main
from tests.batch.running import ROOT, invoke, stamps

BIN = str(Path(sys.executable).parent)


def example(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/batches.md").read_text(), re.DOTALL)[1]


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python docs/make_commands.py"


@pytest.mark.parametrize("name", main.commands)
def test_each_help_page_has_a_command_to_paste(name):
    assert f"    regioncli {name} " in invoke(name, "-h").stdout


def test_the_makefile_pipeline_runs_and_redoes_nothing(tmp_path):
    write_pairs(tmp_path, 1)
    save(tmp_path / "truth/0.png", disc_region())
    (tmp_path / "Makefile").write_text(example("make"))
    made = []
    for _ in range(2):
        subprocess.run(["make"], cwd=tmp_path, env={"PATH": BIN + os.pathsep + os.environ["PATH"]}, check=True)
        made.append(stamps(tmp_path / "refined"))
    assert made[0] == made[1] != {}
    assert re.search(r"^iou +(0\.9|1\.0)", (tmp_path / "scores.txt").read_text(), re.MULTILINE)


def test_the_crontab_line_runs_silently_with_no_environment(tmp_path):
    write_pairs(tmp_path, 2)
    line = example("cron").split(maxsplit=5)[5].replace("/srv/scans", str(tmp_path)).replace("/opt/regioncli/bin", BIN)
    done = subprocess.run(["/bin/sh", "-c", line], env={}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr, len(stamps(tmp_path / "refined"))) == (0, b"", b"", 2)


def test_the_example_config_is_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("options.toml").write_text(example("toml"))
    invoke("refine", *write_pairs(tmp_path, 1), "-o", "refined", "--config", "options.toml")
    assert '"spatial_bandwidth": 12.0' in Path("refined/report.json").read_text()
