"""Ways to break one field of an object, worked out from the type table."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.releases import is_within, table_lines

MISSING = object()
Steps = tuple[str | int, ...]

# The values that a field of each type is given, by the name of the try.
INTEGERS = {"zero": 0, "negative": -1, "other": 7, "huge": 2**31 - 1}
TEXTS = {"empty": "", "other": "other", "malformed": "/Not valid/../%", "capitals": "Other_1", "long": "x" * 64}
RAW = {"empty": {}, "other": {"other": 1}, "malformed": "text"}
SCALARS: dict[str, dict[str, Any]] = {
    "string": TEXTS | {"too long": "x" * 1100},
    "bool": {"true": True, "false": False},
    "int32": INTEGERS,
    "int64": INTEGERS | {"huge": 2**40},
    "float64": {"negative": -1.5, "other": 7.5},
    "bytes": {"empty": "", "other": "b3RoZXI="},
    "Quantity": {"zero": "0", "negative": "-1", "other": "7", "fraction": "1500u", "huge": "7Ti"},
    "IntOrString": INTEGERS | {"empty": "", "name": "other", "percent": "50%", "malformed": "150%"},
    "Time": {"other": "2021-01-01T00:00:00Z"},
    "MicroTime": {"other": "2021-01-01T00:00:00.000000Z"},
    "RawExtension": RAW,
    "JSON": RAW,
}


class Field(NamedTuple):
    name: str
    type: str
    enum: tuple[str, ...]


class Resource(NamedTuple):
    plural: str
    namespaced: bool
    type: str


class Mutation(NamedTuple):
    """Sets the field at `steps` to `value`, or removes it."""

    steps: Steps
    how: str
    value: Any

    @property
    def path(self) -> str:
        return ".".join(map(str, self.steps))

    def applied_to(self, original: Any) -> Any:
        result = parent = copy.copy(original)
        *way, last = self.steps
        for step, following in zip(way, self.steps[1:], strict=True):
            # The server may have dropped what the sample had here.
            empty: Any = [{} for _ in range(following + 1)] if isinstance(following, int) else {}
            parent[step] = copy.copy(parent[step] if isinstance(step, int) else parent.get(step)) or empty
            parent = parent[step]
        if self.value is not MISSING:
            parent[last] = self.value
        elif isinstance(last, int) or last in parent:
            del parent[last]
        return result


class Types:
    """One version's part of the generated type table: every struct's fields, and every resource."""

    def __init__(self, version: str) -> None:
        self.version = version
        self.structs: dict[str, list[Field]] = {}
        roots = {}
        for line in table_lines("types.txt", version):
            words = line.split()
            if not line.startswith("\t"):
                fields = self.structs[words[0]] = []
                for api_version in re.findall(r"apiVersion=(\S+)", line):
                    roots[api_version, words[0].partition(".")[2]] = words[0]
            else:
                enum = re.search(r"enum=(\[.*?\])", line)
                fields.append(Field(words[1], words[2], tuple(json.loads(enum[1])) if enum else ()))
        rows = (line.split() for line in table_lines("resources.txt", version) if not line.startswith("\t"))
        self.resources = {
            (api_version, kind): Resource(plural, "namespaced" in flags, roots[api_version, kind])
            for api_version, plural, kind, *flags in rows
        }

    def takes(self, sample: dict[str, Any]) -> bool:
        """Whether a sample of `fields/` is meant for this version."""
        is_served = (sample["apiVersion"], sample["kind"]) in self.resources
        return is_served and is_within(self.version, sample.get("since"), sample.get("until"))

    def fields(self, struct: str) -> Iterator[Field]:
        for field in self.structs[struct]:
            if field.name == "-":
                yield from self.fields(field.type)
            else:
                yield field

    def known_part(self, value: Any, kind: str) -> Any:
        """The value without the fields that this version does not have."""
        kind = kind.removeprefix("*").replace("wrapped:", "[]")
        if kind.startswith("[]") and isinstance(value, list):
            return [self.known_part(item, kind[2:]) for item in value]
        if kind.startswith("map:") and isinstance(value, dict):
            return {key: self.known_part(item, kind[4:]) for key, item in value.items()}
        if kind in self.structs and isinstance(value, dict):
            known = {"apiVersion": "string", "kind": "string"} | {field.name: field.type for field in self.fields(kind)}
            return {key: self.known_part(item, known[key]) for key, item in value.items() if key in known}
        return value

    def mutations(self, value: Any, field: Field, steps: Steps = ()) -> Iterator[Mutation]:
        """Every try on this value and on all that it holds. Of a field that is absent, only the top is tried."""
        kind = field.type.removeprefix("*").replace("wrapped:", "[]")
        if value is not MISSING and steps:
            yield Mutation(steps, "missing", MISSING)
        for how, replacement in self._replacements(value, kind, field.enum).items():
            if replacement != value or type(replacement) is not type(value):
                yield Mutation(steps, how, replacement)
        if kind.startswith("[]") and isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.mutations(item, field._replace(type=kind[2:]), (*steps, index))
        elif kind.startswith("map:") and isinstance(value, dict):
            for key, item in value.items():
                yield from self.mutations(item, field._replace(type=kind[4:]), (*steps, key))
        elif kind in self.structs and isinstance(value, dict):
            for member in self.fields(kind):
                yield from self.mutations(value.get(member.name, MISSING), member, (*steps, member.name))

    def _replacements(self, value: Any, kind: str, enum: tuple[str, ...]) -> dict[str, Any]:
        if kind.startswith("[]"):
            if value is not MISSING and value:
                return {"duplicate": [*value, value[0]], "many": [value[0]] * 130}
            return {how: [item] for how, item in self._replacements(MISSING, kind[2:], enum).items()}
        if kind.startswith("map:"):
            known = {} if value is MISSING else value
            item = next(iter(known.values()), self._replacements(MISSING, kind[4:], enum).get("other", {}))
            return {how: known | {key: item} for how, key in TEXTS.items()}
        if enum:
            return {"empty": "", "unknown": "Unknown1"} | {f"={choice}": choice for choice in enum}
        return {"empty": {}} if kind in self.structs else SCALARS.get(kind, {})
