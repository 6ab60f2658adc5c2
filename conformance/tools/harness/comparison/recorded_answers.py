"""Each version's recorded answers to a file of parity cases.

FILE.answers.json has the oldest version's answers. FILE.later.json has, for each later version, the steps that it
answers otherwise than the version before, and null for a case that it has no answers to.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from harness.comparison.deltas import delta, patched
from harness.releases import OLDEST, VERSIONS

# By the number of the step.
Answers = dict[str, Any]
SUFFIXES = (".answers.json", ".later.json")


def recorded_answers(cases: Path) -> dict[str, dict[str, Answers]]:
    """By version, and then by the name of the case."""
    oldest, later = map(_read, map(cases.with_suffix, SUFFIXES))
    current = {name: {str(number): it for number, it in enumerate(steps, 1)} for name, steps in oldest.items()}
    answers = {}
    for version in VERSIONS:
        changes = later.get(version, {}).items()
        current = patched(current, {name: it and patched(current.get(name, {}), it) for name, it in changes})
        answers[version] = current
    return answers


def write_answers(cases: Path, answers: dict[str, dict[str, Answers]]) -> None:
    oldest, later = map(cases.with_suffix, SUFFIXES)
    _write(oldest, _lines({name: list(steps.values()) for name, steps in answers[OLDEST].items()}))
    blocks = []
    for before, version in zip(VERSIONS, VERSIONS[1:], strict=False):
        changed = delta(answers[before], answers[version]).items()
        if lines := _lines({name: it and delta(answers[before].get(name, {}), it) for name, it in changed}):
            blocks.append(f'"{version}": {{\n{lines}\n}}')
    _write(later, ",\n".join(blocks))


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_text())) if file.exists() else {}


def _lines(entries: dict[str, Any]) -> str:
    return ",\n".join(f"{json.dumps(name)}: {json.dumps(it, separators=(',', ':'))}" for name, it in entries.items())


def _write(file: Path, members: str) -> None:
    if members:
        file.write_text(f"{{\n{members}\n}}\n")
    else:
        file.unlink(missing_ok=True)
