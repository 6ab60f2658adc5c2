"""Malformed and oversized requests, as the bytes to send."""

import json
from typing import Any

from harness.clients.strain_client import APPLY, HOME, JSON, MAPS, MERGE, MIB, OPS, PROTOBUF, STRATEGIC, YAML, named
from harness.servers.cluster import TOKEN


def bad_requests() -> dict[str, bytes]:
    """Each must get a 4xx Status. Those marked ? may also succeed; for those marked ! any 4xx or a close will do."""

    def post(body: Any, kind: str = JSON, path: str = MAPS, method: str = "POST") -> bytes:
        data = (body if isinstance(body, str) else json.dumps(body)).encode("latin-1")
        return (
            f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Type: {kind}\r\nContent-Length: {len(data)}\r\n\r\n"
        ).encode() + data

    def get(rest: str) -> bytes:
        return post("", JSON, MAPS + rest, "GET")

    def patch(body: Any, kind: str = OPS) -> bytes:
        return post(body, kind, f"{MAPS}/target?fieldManager=strain", "PATCH")

    def nested(depth: int) -> str:
        return '{"metadata":{"generateName":"deep"},"x":' + '{"x":' * depth + "1" + "}" * (depth + 1)

    aliases = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(10))
    pod, whole = {"containers": [{"name": "c", "image": "i", "args": ["x" * (5 * MIB // 2)]}]}, post(named("half"))
    return {
        "cut JSON": post('{"metadata":{"na'),
        "cut YAML": post('metadata: {name: "a', YAML),
        "array": post([]),
        "cut protobuf": post("k8s\0\n\x0f\n\x02v1\x12\tConf", PROTOBUF),
        "cut patch": patch('{"data":', MERGE),
        "protobuf length": post("k8s\0\x12" + "\xff" * 8 + "\x7f", PROTOBUF),
        "media type": post("x", "text/plain"),
        "wrong type": post({"metadata": {"name": 1}, "data": []}),
        "wrong type in patch": patch({"data": 1}, STRATEGIC),
        "wrong type in apply": patch(named("target") | {"data": 1}, APPLY),
        "null": post("null"),
        "empty body": post(""),
        "empty protobuf": post("", PROTOBUF),
        "empty patch": patch("", MERGE),
        "UTF-8 name": post('{"metadata":{"name":"\xff\xfe"}}'),
        "UTF-8 YAML": post("data: {a: \xff}", YAML),
        "?UTF-8 value": post('{"metadata":{"name":"a"},"data":{"a":"\xff"}}'),
        "UTF-8 path": get("/%ff%00"),
        "over 3 MiB": post(json.dumps(named("padded")) + " " * 3 * MIB),
        "?9,000 deep": post(nested(9000)),
        "?2.5 MiB object": post({"metadata": {"name": "big"}, "template": {"spec": pod}}, JSON, f"{HOME}/podtemplates"),
        "deep JSON": post(nested(100_000)),
        "deep YAML": post("x: " + "[" * 100_000 + "]" * 100_000, YAML),
        "deep patch": patch(nested(100_000), MERGE),
        "deep protobuf": post("k8s\0" + "\x7b" * MIB, PROTOBUF),
        "aliases": post("metadata: {name: b}\n" + aliases, YAML),
        "aliases in apply": patch(aliases, APPLY),
        "10,001 operations": patch([{"op": "add", "path": "/data/a", "value": "b"}] * 10_001),
        "copies": patch([{"op": "copy", "from": "/data", "path": f"/data/k{i}"} for i in range(40)]),
        "huge index": patch([{"op": "add", "path": f"/metadata/managedFields/{2**64}", "value": {}}]),
        **{
            f"number {n[:9]}": post(f'{{"metadata":{{"name":"c","generation":{n}}}}}')
            for n in ("1e999999", "9" * 100_000)
        },
        "?long selector": get("?labelSelector=" + ",".join(f"k{i}%3Dv" for i in range(4000))),
        "long label": get("?labelSelector=a%3D" + "x" * 50_000),
        "!long URL": get("/" + "x" * 2 * MIB),
        **{
            f"query {query}": get(f"?{query}")
            for query in (
                "limit=x",
                f"limit={2**64}",
                "timeoutSeconds=x",
                "timeout=x",
                "resourceVersion=x",
                "continue=x&limit=1",
                "watch=true&resourceVersion=x",
                "resourceVersionMatch=x",
                "labelSelector=a+in+(",
                "fieldSelector=x%3Dy",
            )
        },
        "!half head": whole[:60],
        "!half body": whole[:-20],
        "!plain HTTP": get(""),
        "!bad escape": get("/%zz"),
        **{
            f"?quantity {n}": post(
                {"metadata": {"generateName": "q"}, "spec": {"hard": {"cpu": n}}}, JSON, f"{HOME}/resourcequotas"
            )
            for n in (f"1e{2**64}", "1e999999999", "1e-999999999")
        },
    }
