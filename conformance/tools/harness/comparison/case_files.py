"""A file of parity cases, and each version's recorded answers to them.

FILE.answers.json has the oldest version's answers. FILE.later.json has, for each later version, the steps that it
answers otherwise than the version before, and null for a case that it has not recorded.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import yaml

from harness.comparison.deltas import delta, locked, patched
from harness.releases import OLDEST, VERSIONS, is_within

# By the number of the step.
Answers = dict[str, Any]


class CaseFile:
    def __init__(self, path: Path) -> None:
        entries = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        settings = [entry for entry in entries if "name" not in entry]
        bounds = {end: entry[end] for entry in settings for end in ("since", "until") if end in entry}
        self.cases: list[dict[str, Any]] = [bounds | case for case in entries if "name" in case]
        self.flags: list[str] = [flag for entry in settings for flag in entry.get("flags", [])]
        if len({case["name"] for case in self.cases}) != len(self.cases):
            sys.exit(f"{path}: two cases share a name")
        self.oldest, self.later = path.with_suffix(".answers.json"), path.with_suffix(".later.json")
        with locked(path.parent):
            self.answers = self._read()

    def cases_of(self, version: str) -> list[dict[str, Any]]:
        return [case for case in self.cases if is_within(version, case.get("since"), case.get("until"))]

    def differs_from_previous(self, version: str, name: str) -> bool:
        previous = self.answers[VERSIONS[VERSIONS.index(version) - 1]] if version != OLDEST else {}
        return name not in previous or previous[name] != self.answers[version].get(name)

    def save(self, version: str) -> None:
        """Writes this version's answers, and keeps those of the others."""
        with locked(self.oldest.parent):
            answers = self._read() | {version: self.answers[version]}
            blocks: list[str] = []
            previous: dict[str, Answers] = {}
            for each in VERSIONS:
                recorded = {case["name"]: answers[each].get(case["name"]) for case in self.cases_of(each)}
                if each == OLDEST:
                    _write(self.oldest, _lines({name: list(it.values()) for name, it in recorded.items() if it}))
                else:
                    changes = {name: it and delta(previous.get(name, {}), it) for name, it in recorded.items()}
                    if lines := _lines({name: it for name, it in changes.items() if it != {}}):
                        blocks.append(f'"{each}": {{\n{lines}\n}}')
                previous = {name: it for name, it in recorded.items() if it}
            _write(self.later, ",\n".join(blocks))

    def _read(self) -> dict[str, dict[str, Answers]]:
        oldest, later = (json.loads(file.read_text()) if file.exists() else {} for file in (self.oldest, self.later))
        current = {name: {str(number): it for number, it in enumerate(steps, 1)} for name, steps in oldest.items()}
        answers = {}
        for version in VERSIONS:
            changes = later.get(version, {}).items()
            current = patched(current, {name: it and patched(current.get(name, {}), it) for name, it in changes})
            answers[version] = current
        return answers


def _lines(entries: dict[str, Any]) -> str:
    return ",\n".join(f"{json.dumps(name)}: {json.dumps(it, separators=(',', ':'))}" for name, it in entries.items())


def _write(file: Path, members: str) -> None:
    if members:
        file.write_text(f"{{\n{members}\n}}\n")
    else:
        file.unlink(missing_ok=True)
