"""The admission plugins that are off by default, and the admission file."""

from __future__ import annotations

import json
from typing import Any

from harness.claims import CORE, must, send, within
from harness.mocks.backend_mock import BackendMock
from harness.production.common import ABSENT, CONFIG, PATIENCE, Observations, add_users, admitted, call, grant, webhook
from harness.production.flow_control import HOOKS
from harness.servers.cluster import Cluster

NAMESPACES = "/api/v1/namespaces"
ALPHA = "scheduler.alpha.kubernetes.io/"


def start(target: str, mock: BackendMock, enabled: str, disabled: str = "", **plugins: Any) -> Cluster:
    """A plugin's configuration is in place, or at a path if it is text."""
    entries = [{"name": name, "path" if isinstance(it, str) else "configuration": it} for name, it in plugins.items()]
    file = mock.write("admission.yaml", {"apiVersion": CONFIG, "kind": "AdmissionConfiguration", "plugins": entries})
    flags = [f"--enable-admission-plugins={enabled}", f"--disable-admission-plugins=ServiceAccount{disabled}"]
    return Cluster(target, flags=[*flags, f"--admission-control-config-file={file}"])


def namespace(cluster: Cluster, name: str, **metadata: Any) -> None:
    must(cluster, "POST", NAMESPACES, {"metadata": {"name": name} | metadata})


def pod(image: str = "good", metadata: Any = None, **spec: Any) -> dict[str, Any]:
    return {
        "metadata": {"name": "p"} | (metadata or {}),
        "spec": {"containers": [{"name": "c", "image": image}]} | spec,
    }


def tried(cluster: Cluster, where: str, body: Any, field: str = "") -> Any:
    """The code of a dry run, or else the field of the pod's spec that came of it."""
    code, answer, _ = send(cluster, "POST", f"{NAMESPACES}/{where}/pods?dryRun=All", body)
    return answer["spec"].get(field) if field and code == 201 else code


def pod_plugins(target: str) -> Observations:
    with BackendMock() as mock:

        def judge(review: Any) -> Any:
            images = {it["image"] for it in review["spec"]["containers"]}
            return 403 if "failing" in images else review | {"status": {"allowed": "bad" not in images, "reason": "no"}}

        mock.routes["/images"] = judge
        images = {"kubeConfigFile": str(mock.kubeconfig("images", token="own")), "allowTTL": 50, "denyTTL": -1}
        selectors = {"clusterDefaultNodeSelector": "zone=a", "listed": "zone=a, disk=ssd"}
        mock.write("selectors.yaml", {"podNodeSelectorPluginConfig": selectors})
        spot, gpu = (
            {"key": "spot", "operator": "Exists"},
            {"key": "gpu", "operator": "Equal", "value": "a", "effect": "NoSchedule"},
        )
        brief = {"key": "lost", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}
        tolerations = {
            "apiVersion": "podtolerationrestriction.admission.k8s.io/v1alpha1",
            "kind": "Configuration",
            "default": [spot],
        }
        enabled = "ImagePolicyWebhook,PodNodeSelector,PodTolerationRestriction,NamespaceAutoProvision"
        plugins = {
            "ImagePolicyWebhook": {"imagePolicy": images},
            "PodNodeSelector": "selectors.yaml",
            "PodTolerationRestriction": tolerations,
        }
        with start(target, mock, enabled, ",DefaultTolerationSeconds", **plugins) as cluster:
            for image in ("good", "bad", "failing"):
                before = len(mock.received)
                yield (
                    f"a {image} image",
                    [[tried(cluster, "default", pod(image)) for _ in range(2)], len(mock.received) - before],
                )
            annotations = {"annotations": {"a.image-policy.k8s.io/ticket": "1", "other": "2"}}
            yield (
                "an init container",
                tried(cluster, "default", pod("good", annotations, initContainers=[{"name": "i", "image": "bad"}])),
            )
            last = mock.received[-1]
            yield "the review", [last.body["apiVersion"], last.body["kind"], last.body["spec"], last.authorization]
            must(cluster, "POST", f"{CORE}/pods", pod(metadata={"name": "kept"}))
            change = [{"op": "replace", "path": "/spec/containers/0/image", "value": "bad"}]
            yield "a new image", send(cluster, "PATCH", f"{CORE}/pods/kept", change)[0]
            debug = {"spec": {"ephemeralContainers": [{"name": "e", "image": "bad"}]}}
            code = send(cluster, "PATCH", f"{CORE}/pods/kept/ephemeralcontainers", debug)[0]
            yield "an ephemeral container", [code, mock.received[-1].body["spec"]]

            for name, selector in {"own": "zone=b,tier=x", "free": "", "broken": "zone", "listed": "zone=a"}.items():
                namespace(cluster, name, annotations={f"{ALPHA}node-selector": selector})
            for where in ("default", "own", "free", "broken", "listed"):
                for wanted in ({}, {"zone": "b"}, {"disk": "ssd"}, {"disk": "hdd"}):
                    yield (
                        f"the selector {wanted} in {where}",
                        tried(cluster, where, pod(nodeSelector=wanted), "nodeSelector"),
                    )

            lists = {
                "defaults": {"defaultTolerations": json.dumps([gpu, brief])},
                "none": {"defaultTolerations": ""},
                "only": {"tolerationsWhitelist": json.dumps([spot, gpu, brief])},
                "garbled": {"tolerationsWhitelist": "["},
            }
            for name, given in lists.items():
                namespace(cluster, name, annotations={ALPHA + key: value for key, value in given.items()})
            owns: list[Any] = [
                [],
                [gpu],
                [gpu | {"value": "b"}],
                [{"operator": "Exists"}],
                [spot | {"effect": "NoSchedule"}],
            ]
            owns += [
                [brief | {"tolerationSeconds": 30}],
                [brief | {"tolerationSeconds": 90}],
                [{"key": "gpu", "value": "a", "effect": "NoSchedule"}],
            ]
            for where in ("default", *lists):
                for number, own in enumerate(owns):
                    yield f"tolerations {number} in {where}", tried(cluster, where, pod(tolerations=own), "tolerations")
            sized = pod(containers=[{"name": "c", "image": "good", "resources": {"requests": {"cpu": "1"}}}])
            for where in ("default", "only"):
                yield f"a pod with requests in {where}", tried(cluster, where, sized, "tolerations")

            for name, query in (("fresh", ""), ("dry", "?dryRun=All"), ("Bad_Name", "")):
                code = send(cluster, "POST", f"{NAMESPACES}/{name}/configmaps{query}", {"metadata": {"name": "a"}})[0]
                yield f"a first object in {name}", [code, send(cluster, "GET", f"{NAMESPACES}/{name}")[0]]


def admission_config(target: str) -> Observations:
    with BackendMock() as mock:
        limits = [
            {"type": "Namespace", "qps": 1, "burst": 3},
            {"type": "SourceAndObject", "qps": 1, "burst": 2, "cacheSize": 10},
        ]
        scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}
        limited = [
            {"resource": "pods", "matchScopes": [scope]},
            {"resource": "services", "matchContains": ["loadbalancers"]},
        ]
        users = {
            f"localhost:{mock.server_port}": {"token": "by-name"},
            "*": {"client-certificate": "client.crt", "client-key": "client.key", "username": "a", "password": "b"},
        }
        callers = mock.write(
            "callers",
            {"apiVersion": "v1", "kind": "Config", "users": [{"name": k, "user": v} for k, v in users.items()]},
        )
        plugins = {
            "EventRateLimit": {
                "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
                "kind": "Configuration",
                "limits": limits,
            },
            "ImagePolicyWebhook": {
                "imagePolicy": {"kubeConfigFile": str(mock.kubeconfig("absent", ABSENT)), "defaultAllow": True}
            },
            "PodSecurity": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "baseline", "warn": "restricted", "warn-version": "v1.30"},
                "exemptions": {"usernames": ["boss"], "namespaces": ["exempt"], "runtimeClasses": ["sandbox"]},
            },
            "ResourceQuota": {"apiVersion": CONFIG, "kind": "ResourceQuotaConfiguration", "limitedResources": limited},
            "ValidatingAdmissionWebhook": {
                "apiVersion": CONFIG,
                "kind": "WebhookAdmissionConfiguration",
                "kubeConfigFile": str(callers),
            },
        }
        cluster = start(
            target, mock, "EventRateLimit,ImagePolicyWebhook,NamespaceExists", ",NamespaceLifecycle", **plugins
        )
        add_users(cluster, "boss")
        with cluster:
            grant(cluster, "cluster-admin", "User", "boss")
            yield (
                "a missing namespace",
                send(cluster, "POST", f"{NAMESPACES}/none/configmaps", {"metadata": {"name": "a"}})[0],
            )

            def event(where: str, about: str, query: str = "") -> int:
                body = {"metadata": {"generateName": "e"}, "involvedObject": {"namespace": where, "name": about}}
                return send(cluster, "POST", f"{NAMESPACES}/{where}/events{query}", body)[0]

            for where, names in (("kube-public", "abcdefghijklmnopqrst"), ("kube-system", "a" * 20)):
                codes = [event(where, name) for name in names]
                yield f"events in {where}", [codes[:2], 429 in codes, event(where, "a", "?dryRun=All")]
            yield "events elsewhere", event("default", "a")

            must(
                cluster,
                "POST",
                "/apis/node.k8s.io/v1/runtimeclasses",
                {"metadata": {"name": "sandbox"}, "handler": "a"},
            )
            level = "pod-security.kubernetes.io/"
            namespace(cluster, "open", labels={f"{level}enforce": "privileged"})
            namespace(cluster, "tight", labels={f"{level}enforce": "restricted", f"{level}warn": "baseline"})
            labelled = {"metadata": {"name": "exempt", "labels": {f"{level}enforce": "restricted"}}}
            yield "labels on an exempt namespace", len(send(cluster, "POST", NAMESPACES, labelled)[2])
            within(PATIENCE, lambda: tried(cluster, "open", pod(runtimeClassName="sandbox")) == 201)
            for where in ("default", "open", "tight", "exempt"):
                for name, body in {
                    "plain": pod(),
                    "host": pod(hostPID=True),
                    "sandboxed": pod(hostPID=True, runtimeClassName="sandbox"),
                }.items():
                    code, _, warnings = send(cluster, "POST", f"{NAMESPACES}/{where}/pods?dryRun=All", body)
                    yield f"a {name} pod in {where}", [code, [it.split('\\"')[1] for it in warnings]]
            yield "an exempt user", call(cluster, "boss", "POST", f"{CORE}/pods", pod(hostPID=True))[0]
            template = {"metadata": {"name": "t"}, "template": pod(hostPID=True)}
            for where in ("default", "exempt"):
                yield (
                    f"a template in {where}",
                    len(send(cluster, "POST", f"{NAMESPACES}/{where}/podtemplates", template)[2]),
                )

            def quota(name: str, hard: str, **spec: Any) -> None:
                must(
                    cluster,
                    "POST",
                    f"{CORE}/resourcequotas",
                    {"metadata": {"name": name}, "spec": {"hard": {hard: "9"}} | spec},
                )
                must(
                    cluster,
                    "PATCH",
                    f"{CORE}/resourcequotas/{name}/status",
                    {"status": {"hard": {hard: "9"}, "used": {hard: "0"}}},
                )

            def limited_codes() -> list[Any]:
                services = (
                    {"metadata": {"name": "s"}, "spec": {"type": it, "ports": [{"port": 1}]}}
                    for it in ("ClusterIP", "LoadBalancer")
                )
                answers = [send(cluster, "POST", f"{CORE}/services?dryRun=All", it) for it in services]
                for name in ("system-node-critical", "system-cluster-critical"):
                    answers.append(
                        send(
                            cluster,
                            "POST",
                            f"{CORE}/pods?dryRun=All",
                            pod(metadata={"name": "q"}, priorityClassName=name),
                        )
                    )
                return [
                    code if code < 300 else [code, answer["message"].rpartition("forbidden: ")[2]]
                    for code, answer, _ in answers
                ]

            yield "limited resources without a quota", limited_codes()
            quota("other", "pods")
            yield "with another quota", limited_codes()
            quota("balancers", "services.loadbalancers")
            quota("critical", "pods", scopeSelector={"matchExpressions": [scope]})
            yield "with their quotas", within(PATIENCE, lambda: limited_codes() == [201] * 4, 0.1)

            for name, host in (("named", "localhost"), ("any", "127.0.0.1")):
                mock.routes[f"/{name}"] = admitted
                must(
                    cluster, "POST", HOOKS, webhook(mock, name, "secrets", f"https://{host}:{mock.server_port}/{name}")
                )
            secret = {"metadata": {"name": "s"}}
            within(
                PATIENCE, lambda: send(cluster, "POST", f"{CORE}/secrets?dryRun=All", secret) and mock.at("/any"), 0.1
            )
            yield "the credentials for webhooks", [mock.at(path)[0][2:] for path in ("/named", "/any")]
