"""The Kubernetes versions that kelson serves, and which of them a check is about."""

from __future__ import annotations

import os
import sys
from pathlib import Path

TABLE = Path(__file__).resolve().parents[3] / "crates/table/data"
VARIABLE = "KELSON_KUBERNETES_VERSION"


def version_of(release: str) -> str:
    return ".".join(release.split(".")[:2])


# The release that each version is checked against, from the oldest to the newest.
RELEASES = {version_of(release): release for release in (TABLE / "releases.txt").read_text().split()}
VERSIONS = list(RELEASES)
# Its programs come from a package, so the tests can run them. Those of the others have to be built.
OLDEST = VERSIONS[0]
DEFAULT = [version for version, release in RELEASES.items() if "-" not in release][-1]


def chosen_version() -> str:
    version = os.environ.get(VARIABLE, OLDEST)
    if version not in RELEASES:
        sys.exit(f"{VARIABLE} must be one of {', '.join(VERSIONS)}")
    return version


def is_within(version: str, since: str | None, until: str | None) -> bool:
    """Both ends count. YAML would read an unquoted 1.40 as 1.4, so only text is taken."""
    first, last = VERSIONS.index(since or OLDEST), VERSIONS.index(until or VERSIONS[-1])
    return first <= VERSIONS.index(version) <= last


def table_lines(file: str, version: str) -> list[str]:
    """The lines of one of the type table's files that hold for a version."""

    def holds(line: str) -> bool:
        tags = dict(word.split("=", 1) for word in line.split()[-2:] if "=" in word)
        return not line.startswith("#") and is_within(version, tags.get("since"), tags.get("until"))

    return list(filter(holds, (TABLE / file).read_text().splitlines()))


def reference_folder(version: str) -> Path:
    """Where `build-reference` keeps a version's programs."""
    return Path.home() / ".cache/kelson" / f"kubernetes-{RELEASES[version]}"
