"""The guide to single sign-on, with its own commands and a real kubectl. A script stands in for the plugin."""

from __future__ import annotations

import os
import re
import subprocess

import yaml

from harness.claims import within
from harness.mocks.backend_mock import BackendMock
from harness.mocks.issuer_mock import IssuerMock
from harness.production.common import PATIENCE, Observations, Promise
from harness.servers.cluster import Cluster, kelson_binary
from install import PROJECT

ISSUER, SERVER = "https://sso.example.com/realms/staff", "https://cluster.example.com:6443"
PLUGIN = """#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}'
"""


def guide(target: str) -> Observations:
    if target == "reference":
        return
    text = (PROJECT / "docs/single-sign-on.md").read_text()
    start, binding, kubeconfig, review = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    with BackendMock() as mock:
        issuer = IssuerMock(mock, "staff")
        config = yaml.safe_load(start.split("EOF")[1].replace(ISSUER, issuer.url))
        config["jwt"][0]["issuer"]["certificateAuthority"] = mock.authority
        token = issuer.token(aud="kelson", email="jane@example.com", groups=["support"])
        mock.write("kubectl-oidc_login", PLUGIN % token).chmod(0o700)
        (mock.folder / "kelson").symlink_to(kelson_binary())
        with Cluster(target, True, [f"--authentication-config={mock.write('authentication.yaml', config)}"]) as cluster:
            env = {"PATH": f"{mock.folder}:{os.environ['PATH']}", "HOME": str(mock.folder), "TOKEN": issuer.token()}

            def shell(script: str, identity: str = "team.kubeconfig") -> str:
                command = ["sh", "-c", script.replace(ISSUER, issuer.url).replace(SERVER, cluster.url)]
                own = env | {"KUBECONFIG": identity}
                return subprocess.run(command, cwd=mock.folder, env=own, stdout=subprocess.PIPE, text=True).stdout

            shell(binding + kubeconfig, str(cluster.kubeconfig))
            yield "the user is known", Promise(f"whoami\n{shell('kubectl auth whoami')}$" in text)
            yield (
                "pods can be read",
                Promise(within(PATIENCE, lambda: shell("kubectl auth can-i list pods") == "yes\n")),
            )
            for right in ("delete pods", "get secrets"):
                yield f"not allowed: {right}", Promise(shell(f"kubectl auth can-i {right}") == "no\n")
            yield "a refusal is explained", Promise("audience" in shell(review, str(cluster.kubeconfig)))
