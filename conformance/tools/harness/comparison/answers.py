"""Making two servers' answers comparable, and showing where they differ."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

NUMBERED = {"uid": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "ip": r"\b10\.96\.(?!0\.\d+\b)\d+\.\d+\b"}
MASKED = {
    "<time>": r"\b20(?:2[6-9]|[3-9]\d)-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z",
    "<age>": r"^\d+s$",
    "kube-api-access-<random>": r"kube-api-access-\w{5}",
    "<credential>": r"X509SHA256=\w+",
}
# Servers order managed fields by time, which depends on where a second happens to end.
MANAGER_IDENTITY = ("manager", "operation", "subresource", "apiVersion")


class Normaliser:
    """Replaces what differs from run to run. Within a case, equal values keep equal numbers."""

    def __init__(self, ca_bundle: str) -> None:
        self.ca_bundle = ca_bundle
        self.numbers: dict[str, dict[Any, int]] = {}

    def number(self, kind: str, value: Any) -> str:
        seen = self.numbers.setdefault(kind, {})
        return f"<{kind}{seen.setdefault(value, len(seen) + 1)}>"

    def number_matches(self, kind: str, pattern: str, text: str) -> str:
        return re.sub(pattern, lambda match: self.number(kind, match[0]), text)

    def __call__(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            if key == "managedFields":
                value = sorted(value, key=lambda e: [e.get(k, "") for k in MANAGER_IDENTITY])
            return [self(item) for item in value]
        if isinstance(value, dict):
            if key == "metadata":
                value = self.metadata(value)
            return {self(k): self(v, k) for k, v in sorted(value.items())}
        if key in ("nodePort", "healthCheckNodePort") and isinstance(value, int) and value > 30085:
            return self.number("port", value)
        if isinstance(value, str):
            value = value.replace(self.ca_bundle, "<ca>")
            for kind, pattern in NUMBERED.items():
                value = self.number_matches(kind, pattern, value)
            for mask, pattern in MASKED.items():
                value = re.sub(pattern, mask, value)
        return value

    def metadata(self, meta: dict[str, Any]) -> dict[str, Any]:
        meta = dict(meta)
        if meta.get("resourceVersion"):
            meta["resourceVersion"] = self.number("rv", meta["resourceVersion"]) if "uid" in meta else "<rv>"
        if meta.get("continue"):
            meta["continue"] = "<continue>"
        prefix = meta.get("generateName")
        if prefix and re.fullmatch(re.escape(prefix[:58]) + r"\w{5}", meta.get("name", "")):
            meta["name"] = prefix[:58] + "<random>"
        return meta


def without_prose(body: Any) -> Any:
    """A Status keeps its code, reason and causes; its wording is checked only through `says`."""
    if not isinstance(body, dict):
        return body
    if body.get("type") == "ERROR":
        return body | {"object": without_prose(body.get("object"))}
    if body.get("kind") == "Table":
        return body | {"columnDefinitions": [c | {"description": ""} for c in body.get("columnDefinitions") or []]}
    if body.get("kind") != "Status":
        return body
    details = dict(body.get("details") or {})
    if "causes" in details:
        details["causes"] = sorted({f"{c.get('field', '')}: {c.get('reason', '')}" for c in details["causes"]})
    return {k: v for k, v in body.items() if k != "message"} | {"details": details}


def parts(path: str) -> list[str]:
    return [part.replace("\\.", ".") for part in re.split(r"(?<!\\)\.", path)] if path else []


def pick(value: Any, path: list[str]) -> Any:
    if not path:
        return value
    head, *rest = path
    if isinstance(value, list):
        if head == "*":
            return [pick(item, rest) for item in value]
        if head == "#":
            return len(value)
        return pick(value[int(head)], rest) if head.isdigit() and int(head) < len(value) else None
    return pick(value.get(head), rest) if isinstance(value, dict) else None


def put(value: Any, path: list[str], new: Any) -> None:
    """Set the path, or remove it where `new` is None."""
    head, *rest = path
    if isinstance(value, list):
        indexes = range(len(value)) if head == "*" else [int(head)] if int(head) < len(value) else []
        for index in reversed(indexes):
            if rest:
                put(value[index], rest, new)
            else:
                value[index : index + 1] = [] if new is None else [new]
    elif isinstance(value, dict):
        if rest:
            put(value.get(head) if new is None else value.setdefault(head, {}), rest, new)
        elif new is None:
            value.pop(head, None)
        else:
            value[head] = new


def sort_lists(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(map(sort_lists, value), key=lambda item: json.dumps(item, sort_keys=True))
    return {k: sort_lists(v) for k, v in value.items()} if isinstance(value, dict) else value


def differences(want: Any, got: Any, path: str = "") -> Iterator[str]:
    if isinstance(want, dict) and isinstance(got, dict):
        for key in sorted(want.keys() | got.keys()):
            yield from differences(want.get(key, "<absent>"), got.get(key, "<absent>"), f"{path}.{key}")
    elif isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        for index, (a, b) in enumerate(zip(want, got, strict=False)):
            yield from differences(a, b, f"{path}.{index}")
    elif want != got or isinstance(want, bool) != isinstance(got, bool):
        yield f"{path[1:]}: want {json.dumps(want)[:300]}, got {json.dumps(got)[:300]}"
