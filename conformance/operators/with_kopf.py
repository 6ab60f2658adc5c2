"""An operator on kopf. A Widget gets a worker: a ConfigMap with a generated name. $BUG names a bug to plant."""

import os
import sys
from typing import Any

# The checks' Python has this client too. kopf needs none, but would import it, and start three times as slowly.
sys.modules["kubernetes"] = None  # type: ignore[assignment]

import kopf  # noqa: E402
from api import request  # noqa: E402

BUG = os.environ["BUG"]


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.posting.enabled = False
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()


ERRORS = kopf.ErrorsMode.PERMANENT if BUG == "gives-up" else kopf.ErrorsMode.TEMPORARY
BACKOFF = None if BUG == "default-backoff" else 1


@kopf.on.create("widgets", backoff=BACKOFF, errors=ERRORS)
@kopf.on.update("widgets", backoff=BACKOFF, errors=ERRORS)
def provide(name: str, namespace: str | None, spec: kopf.Spec, reason: str, **_: Any) -> None:
    maps, data = f"/api/v1/namespaces/{namespace}/configmaps", {"size": str(spec["size"])}
    is_sure = BUG == "blind-create" and reason == "create"
    workers = [] if is_sure else request("GET", f"{maps}?labelSelector=widget%3D{name}")["items"]
    for worker in workers:
        request("PATCH", f"{maps}/{worker['metadata']['name']}", {"data": data})
    if not workers:
        worker = {"metadata": {"generateName": f"{name}-", "labels": {"widget": name}}, "data": data}
        kopf.append_owner_reference(worker)
        request("POST", maps, worker)


kopf.configure()
kopf.run(standalone=True, namespaces=["default"])
