"""Recorded answers as their differences from an earlier recording, so that what versions share is stored once."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def delta(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The entries that are new or have changed, and None for each that is gone."""
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    return changed | {key: None for key in old if key not in new}


def patched(old: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (old | changes).items() if value is not None}


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Several versions may be recorded at once, and they share their files."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
