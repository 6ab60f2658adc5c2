"""The code blocks of the pages under docs/."""

from __future__ import annotations

import re
from pathlib import Path

from install import PROJECT

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")


def blocks_of(page: str) -> list[tuple[str, str]]:
    """Each block's language and text."""
    return BLOCK.findall((PROJECT / f"docs/{page}.md").read_text())


def save_files(blocks: list[tuple[str, str]], project: Path) -> None:
    """Saves each block that starts with a comment naming a file."""
    for _, text in blocks:
        if named := FILE_NAME.match(text):
            (project / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (project / named[1]).write_text(text)
