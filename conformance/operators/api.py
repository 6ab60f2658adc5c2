"""The Kubernetes API over plain HTTP, with the standard library alone."""

import base64
import json
import os
import re
import ssl
import tempfile
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

CONFIG = dict(re.findall(r"([\w-]+): (?:>-\s+)?(\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
TLS = ssl.create_default_context(cadata=base64.b64decode(CONFIG["certificate-authority-data"]).decode())
if "token" not in CONFIG:
    with tempfile.NamedTemporaryFile() as pem:
        pem.write(base64.b64decode(CONFIG["client-certificate-data"]) + base64.b64decode(CONFIG["client-key-data"]))
        pem.flush()
        TLS.load_cert_chain(pem.name)


class Refused(OSError):
    pass


def send(method: str, path: str, body: Any = None) -> HTTPResponse:
    headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
    headers |= {"Authorization": f"Bearer {CONFIG['token']}"} if "token" in CONFIG else {}
    connection = HTTPSConnection(CONFIG["server"].removeprefix("https://"), context=TLS)
    connection.request(method, path, body and json.dumps(body), headers)
    answer = connection.getresponse()
    if answer.status >= 400:
        raise Refused(f"{method} {path}: {answer.status}")
    return answer


def request(method: str, path: str, body: Any = None) -> Any:
    return json.load(send(method, path, body))
