"""Many requests over one HTTP/2 connection, sent by h2load so that the client costs little."""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from harness.servers.cluster import TOKEN, Cluster


def load(
    cluster: Cluster,
    count: int,
    paths: Sequence[str],
    body: Any = None,
    headers: Sequence[str] = (),
    streams: int = 64,
    token: str = TOKEN,
) -> list[float]:
    """Sends the body, as it is if bytes, to each path in turn. All must succeed. Returns the milliseconds of each."""
    (cluster.folder / "uris").write_text("".join(f"{cluster.url}{path}\n" for path in paths))
    (cluster.folder / "body").write_bytes(body if isinstance(body, bytes) else json.dumps(body).encode())
    (times := cluster.folder / "times").write_text("")
    command = ["h2load", f"-n{count}", "-c1", f"-m{streams}", "-iuris", f"--log-file={times}"]
    command += ["-dbody"] if body else []
    command += [f"-H{header}" for header in [f"authorization: Bearer {token}", *headers]]
    report = subprocess.run(command, cwd=cluster.folder, capture_output=True, text=True, timeout=900).stdout
    if f"status codes: {count} 2xx" not in report:
        sys.exit(f"{cluster.target}: not every request to {paths[0]} succeeded\n{report}")
    return [int(line.split()[2]) / 1000 for line in times.read_text().splitlines()]
