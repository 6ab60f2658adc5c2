"""An operator on no library. A Widget gets an entry with a generated name in the namespace `registry`.

The argument names a bug to plant, or a quirk that is no bug.
"""

import contextlib
import json
import os
import socket
import sys
import threading
import time
from typing import Any

from api import Refused, request, send

VARIANT = sys.argv[1]
WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"
ENTRIES = "/api/v1/namespaces/registry/configmaps"
made_here: set[str] = set()


def create(entry: Any) -> None:
    try:
        request("POST", ENTRIES, entry)
    except Refused:
        if VARIANT != "retries-create":
            raise
        request("POST", ENTRIES, entry)


def provide(widget: Any, entries: list[Any]) -> None:
    name, size = widget["metadata"]["name"], widget["spec"]["size"]
    data = {"widget": name, "size": str(size)}
    if not entries:
        made_here.add(name)
        create({"metadata": {"generateName": f"{name}-"}, "data": data})
    elif entries[0]["data"] != data and VARIANT != "goes-by-name":
        request("PATCH", f"{ENTRIES}/{entries[0]['metadata']['name']}", {"data": data})
    status = {"size": size}
    if VARIANT == "late" and widget.get("status") != status:
        time.sleep(2.5)
    if VARIANT == "adopts-forever" and name not in made_here:
        time.sleep(0.2)
        status["adoptions"] = widget.get("status", {}).get("adoptions", 0) + 1
    if widget.get("status") != status:
        request("PATCH", f"{WIDGETS}/{name}/status", {"status": status})


def reconcile() -> str:
    """Returns the version from which to watch."""
    widgets, entries = (
        request("GET", WIDGETS),
        request("GET", f"{ENTRIES}?fieldSelector=metadata.name!%3Dkube-root-ca.crt"),
    )
    names = {widget["metadata"]["name"]: widget for widget in widgets["items"]}
    for name, widget in names.items():
        provide(widget, [entry for entry in entries["items"] if entry["data"]["widget"] == name])
    for entry in entries["items"]:
        if entry["data"]["widget"] not in names:
            request("DELETE", f"{ENTRIES}/{entry['metadata']['name']}")
    return widgets["metadata"]["resourceVersion"]


def follow(version: str) -> None:
    """Returns when the watch cannot be resumed."""
    while True:
        for event in map(json.loads, send("GET", f"{WIDGETS}?watch=1&resourceVersion={version}")):
            if event["type"] != "ERROR":
                version = event["object"]["metadata"]["resourceVersion"]
                reconcile()
            elif VARIANT != "ignores-expiry":
                return
        time.sleep(0.3)
        if VARIANT == "watches-from-now":
            version = request("GET", WIDGETS)["metadata"]["resourceVersion"]


def beat() -> None:
    path = "/api/v1/namespaces/registry"
    while True:
        with contextlib.suppress(OSError):
            request("PATCH", path, {"metadata": {"annotations": {"seen": time.ctime(), "by": str(os.getpid())}}})
        time.sleep(0.5)


if VARIANT == "heartbeat":
    threading.Thread(target=beat, daemon=True).start()
if VARIANT == "fixed-port":
    listener = socket.create_server(("127.0.0.1", 8081))
while True:
    try:
        follow(reconcile())
    except OSError as error:
        print(error, flush=True)
        if VARIANT == "exits-on-error":
            raise
        time.sleep(12 if VARIANT == "slow-retry" else 0.3)
