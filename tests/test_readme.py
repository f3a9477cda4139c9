import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_the_readmes_commands_and_code_run(tmp_path):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    commands = [["-m", *shlex.split(line)] for line in block("sh").splitlines()] + [["-c", block("python")]]
    for command in commands:
        done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), command
    made = (
        "out/refined/horse.png",
        "out/refined.json",
        "out/review.html",
        "out/labels/leaf.png",
        "out/clip.mp4",
        "horse.png",
    )
    assert [name for name in made if not (tmp_path / name).is_file()] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
