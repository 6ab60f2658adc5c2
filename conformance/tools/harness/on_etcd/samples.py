"""An object of every stored kind, from fields/, and whether two servers show it alike."""

from __future__ import annotations

import json
from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

import yaml

from harness.claims import must, send, within
from harness.comparison.mutations import Types
from harness.on_etcd.group import NAMESPACES, await_served, definition
from harness.releases import chosen_version
from harness.servers.cluster import Cluster
from harness.stress.many_definitions import DEFINITIONS
from install import PROJECT


class Sample(NamedTuple):
    collection: str
    name: str
    api_version: str
    kind: str

    @property
    def path(self) -> str:
        return f"{self.collection}/{self.name}"


def root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


def write_built_in(server: Cluster) -> Iterator[Sample]:
    types = Types(chosen_version())
    for file in sorted((PROJECT / "conformance/fields").glob("*.yaml")):
        for name, entry in yaml.safe_load(file.read_text()).items():
            if name == "anchors" or not types.takes(entry):
                continue
            resource = types.resources[entry["apiVersion"], entry["kind"]]
            body = types.known_part(entry, resource.type)
            status = body.pop("status", None)
            body["metadata"] = {"name": name} | body.get("metadata", {})
            if resource.namespaced:
                must(server, "POST", NAMESPACES, {"metadata": {"name": name}})
                send(server, "POST", f"{NAMESPACES}/{name}/serviceaccounts", {"metadata": {"name": "default"}})
            scope = f"/namespaces/{name}" if resource.namespaced else ""
            collection = f"{root(body['apiVersion'])}{scope}/{resource.plural}"
            must(server, "POST", collection, body)
            sample = Sample(collection, body["metadata"]["name"], body["apiVersion"], body["kind"])
            if status is not None:
                must(server, "PATCH", f"{sample.path}/status", {"status": status})
            yield sample


def write_custom(server: Cluster) -> Iterator[Sample]:
    """Of a kind with one version and one with two. Each is written in every version, and is to be read in every one."""
    for plural, versions in (("gadgets", ["v1"]), ("gizmos", ["v1", "v2"])):
        made = must(server, "POST", DEFINITIONS, definition(plural, *versions))
        yield Sample(DEFINITIONS, made["metadata"]["name"], made["apiVersion"], made["kind"])
        kind = made["spec"]["names"]["kind"]
        paths = {f"example.io/{name}": f"/apis/example.io/{name}/namespaces/default/{plural}" for name in versions}
        for number, (api_version, path) in enumerate(paths.items()):
            await_served(server, path)
            name, spec = f"written-{number}", {"note": "<é & \u2028>"}
            must(
                server,
                "POST",
                path,
                {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec},
            )
            must(server, "PATCH", f"{path}/{name}/status", {"status": {"large": 2**53 + 1, "share": 0.5, "list": [{}]}})
            yield from (Sample(other, name, version, kind) for version, other in paths.items())


def write_all(server: Cluster) -> list[Sample]:
    return [*write_built_in(server), *write_custom(server)]


def stored_kinds(server: Cluster) -> set[tuple[str, str]]:
    built_in = (group for group in must(server, "GET", "/apis")["groups"] if not group["name"].startswith("example."))
    versions = ["v1", *(version["groupVersion"] for group in built_in for version in group["versions"])]
    served = ((version, server.client.call("GET", root(version))) for version in versions)
    return {
        (version, resource["kind"])
        for version, (code, _, body) in served
        for resource in (json.loads(body)["resources"] if code == 200 else [])
        if "watch" in resource["verbs"]
    }


def read(server: Cluster, path: str) -> Any:
    code, _, body = server.client.call("GET", path)
    return json.loads(body) if code == 200 else code if code == 404 else f"{code} {body.decode()}"


def difference(path: str, one: Any, other: Any) -> str:
    if not isinstance(one, dict) or not isinstance(other, dict):
        return f"\n     {path}: {one!s:.200} and {other!s:.200}" if one != other else ""
    lines = (json.dumps(side, indent=0, sort_keys=True).splitlines() for side in (one, other))
    changed = [line for line in unified_diff(next(lines), next(lines), n=0) if line[0] in "+-"][2:]
    return f"\n     {path}: {' '.join(changed)[:300]}" if changed else ""


def differences(one: Cluster, other: Cluster, samples: list[Sample]) -> str:
    def compare(path: str) -> str:
        # Either server may be writing the status, or still learning of the kind.
        if within(5, lambda: read(one, path) == read(other, path), pause=0.2):
            return ""
        return difference(path, read(one, path), read(other, path))

    return "".join(compare(sample.path) for sample in samples)
