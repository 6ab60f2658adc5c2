"""The reference's verdicts on the tries of one sample of `break-fields`.

A profile is a version, perhaps followed by the name of a set of gates. Each is stored as its differences from the
profile before it.
"""

from __future__ import annotations

import json
import lzma
from pathlib import Path
from typing import Any

from harness.comparison.deltas import delta, locked, patched

FOLDER = Path(__file__).resolve().parents[3] / "fields"


class VerdictFile:
    def __init__(self, sample: str) -> None:
        self.path = FOLDER / "verdicts" / f"{sample}.json.xz"

    def verdicts(self, profile: str, digest: str) -> dict[str, Any] | None:
        """None if they were never recorded, or the sample has changed since."""
        with locked(self.path.parent):
            recorded_digest, verdicts = self._read().get(profile, ("", {}))
        return verdicts if recorded_digest == digest else None

    def save(self, profile: str, digest: str, verdicts: dict[str, Any]) -> None:
        with locked(self.path.parent):
            stored = {}
            previous: dict[str, Any] = {}
            for name, (its_digest, its_verdicts) in sorted((self._read() | {profile: (digest, verdicts)}).items()):
                stored[name] = {"digest": its_digest, "changes": delta(previous, its_verdicts)}
                previous = its_verdicts
            self.path.write_bytes(lzma.compress(json.dumps(stored, sort_keys=True).encode()))

    def _read(self) -> dict[str, tuple[str, dict[str, Any]]]:
        stored = json.loads(lzma.decompress(self.path.read_bytes())) if self.path.exists() else {}
        profiles = {}
        verdicts: dict[str, Any] = {}
        for name, entry in stored.items():
            verdicts = patched(verdicts, entry["changes"])
            profiles[name] = (entry["digest"], verdicts)
        return profiles
