"""Write commands.md from the commands' own help: python docs/make_commands.py"""

from pathlib import Path

from click.testing import CliRunner

from regioncli.cli import main

PAGE = Path(__file__).with_name("commands.md")


def reference() -> str:
    page = "# Commands\n\nEach command's `--help`. `python docs/make_commands.py` writes this page.\n"
    for words in [[], *([name] for name in main.commands)]:
        text = CliRunner().invoke(main, [*words, "--help"], terminal_width=110).stdout
        page += f"\n## {' '.join(['regioncli', *words])}\n\n```text\n{text}```\n"
    return page


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
