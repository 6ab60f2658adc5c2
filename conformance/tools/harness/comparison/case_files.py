"""A file of parity cases, with the answers to them."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import yaml

from harness.comparison.deltas import locked
from harness.comparison.recorded_answers import recorded_answers, write_answers
from harness.releases import OLDEST, VERSIONS, is_within


class CaseFile:
    def __init__(self, path: Path) -> None:
        entries = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        settings = [entry for entry in entries if "name" not in entry]
        bounds = {end: entry[end] for entry in settings for end in ("since", "until") if end in entry}
        self.cases: list[dict[str, Any]] = [bounds | case for case in entries if "name" in case]
        self.flags: list[str] = [flag for entry in settings for flag in entry.get("flags", [])]
        if len({case["name"] for case in self.cases}) != len(self.cases):
            sys.exit(f"{path}: two cases share a name")
        self.path = path
        with locked(path.parent):
            self.answers = recorded_answers(path)

    def cases_of(self, version: str) -> list[dict[str, Any]]:
        return [case for case in self.cases if is_within(version, case.get("since"), case.get("until"))]

    def differs_from_previous(self, version: str, name: str) -> bool:
        previous = self.answers[VERSIONS[VERSIONS.index(version) - 1]] if version != OLDEST else {}
        return name not in previous or previous[name] != self.answers[version].get(name)

    def save(self, version: str) -> None:
        """Writes this version's answers, and keeps those of the others."""
        with locked(self.path.parent):
            answers = recorded_answers(self.path) | {version: self.answers[version]}
            for each, known in answers.items():
                answers[each] = {it["name"]: known[it["name"]] for it in self.cases_of(each) if it["name"] in known}
            write_answers(self.path, answers)
