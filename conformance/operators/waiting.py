"""A scenario that makes, changes and deletes a Widget, and waits for the operator after each step."""

import sys
import time
from collections.abc import Callable
from typing import Any

from api import request

WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"


def wait_until(what: str, holds: Callable[[dict[str, Any]], bool]) -> None:
    """`holds` gets the size in each Widget's status, by its name."""
    for _ in range(100):
        if holds({it["metadata"]["name"]: it.get("status", {}).get("size") for it in request("GET", WIDGETS)["items"]}):
            return
        time.sleep(0.2)
    sys.exit(f"gave up waiting until {what}")


request(
    "POST",
    WIDGETS,
    {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "web"}, "spec": {"size": 1}},
)
wait_until("web is made", lambda sizes: sizes["web"] == 1)
request("PATCH", f"{WIDGETS}/web", {"spec": {"size": 2}})
wait_until("web has grown", lambda sizes: sizes["web"] == 2)
request("DELETE", f"{WIDGETS}/old")
wait_until("old is gone", lambda sizes: "old" not in sizes)
