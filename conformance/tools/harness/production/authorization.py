"""The authorization webhook, and the authorization file."""

from __future__ import annotations

import time
from typing import Any

from harness.claims import CORE, must, within
from harness.mocks.backend_mock import BackendMock
from harness.production.common import (
    ABSENT,
    CONFIG,
    PATIENCE,
    RBAC,
    Observations,
    add_users,
    call,
    code_of,
    grant,
    metric,
)
from harness.servers.cluster import Cluster

REVIEWS = "/apis/authorization.k8s.io/v1"
POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
RELOADS = "apiserver_authorization_config_controller_automatic_reloads_total"
STATUSES = {
    "allowed": {"allowed": True, "reason": "why not"},
    "denied": {"allowed": False, "denied": True, "reason": "not today"},
    "unknown": {"allowed": False, "reason": "who"},
    "both": {"allowed": True, "denied": True},
    "errored": {"allowed": False, "evaluationError": "oops"},
}


def by_name(review: Any) -> Any:
    """The name of the object that is asked about picks the answer."""
    name = review["spec"].get("resourceAttributes", {}).get("name", "")
    time.sleep(2 if name == "slow" else 0)
    odd = {"failing": 403, "garbage": "<html>"}
    return odd.get(name) or review | {"status": STATUSES.get("allowed" if name == "slow" else name.split("-")[0], {})}


def asked(mock: BackendMock, path: str, name: str) -> int:
    return sum(it.body["spec"].get("resourceAttributes", {}).get("name") == name for it in mock.at(path))


def reviewed(cluster: Cluster, user: str, **attributes: Any) -> Any:
    spec = {"user": user, "resourceAttributes": {"verb": "get", "resource": "secrets"} | attributes}
    status = must(cluster, "POST", f"{REVIEWS}/subjectaccessreviews", {"spec": spec})["status"]
    return status | {"evaluationError": "evaluationError" in status}


def authorization_webhook(target: str) -> Observations:
    with BackendMock() as mock:
        mock.routes["/rights"] = by_name
        flags = [
            "--authorization-mode=Node,RBAC,Webhook",
            f"--authorization-webhook-config-file={mock.kubeconfig('rights')}",
        ]
        cluster = Cluster(target, flags=[*flags, "--authorization-webhook-cache-unauthorized-ttl=0s"])
        add_users(cluster, "jane devs")
        with cluster:
            for name in [*STATUSES, "failing", "garbage"]:
                (code, answer), (again, _) = (call(cluster, "jane", "GET", f"{CORE}/secrets/{name}") for _ in range(2))
                reason = answer["message"].partition('"default"')[2] if code == 403 else ""
                yield name, [code, again, reason, asked(mock, "/rights", name)]
                yield f"a review of {name}", reviewed(cluster, "joe", name=name)
            selectors = (
                "labelSelector=a%3Db,c!%3Dd,e+in+(g,f),!h,i,j%3E1&fieldSelector=type%3Dx,metadata.namespace!%3Dy"
            )
            paths = (
                f"{CORE}/secrets?{selectors}",
                f"{CORE}/secrets?labelSelector=((",
                "/apis/apps/v1/deployments?watch=1",
            )
            for path in (*paths, f"{CORE}/pods/p/log", "/metrics"):
                code, sent = code_of(cluster, "jane", path), mock.at("/rights")[-1].body
                yield f"the review of {path}", [code, sent["apiVersion"], sent["kind"], sent["spec"]]
            terms = [
                {"key": "a", "operator": "NotIn", "values": ["b"]},
                {"key": "c", "operator": "In", "values": ["d"]},
            ]
            reviewed(cluster, "joe", fieldSelector={"requirements": terms}, labelSelector={"requirements": terms})
            yield "selectors are passed on", mock.at("/rights")[-1].body["spec"]
            reviewed(cluster, "joe", fieldSelector={"rawSelector": "a=b"}, labelSelector={"rawSelector": "c"})
            yield "raw selectors are passed on", mock.at("/rights")[-1].body["spec"]
            rules = call(cluster, "jane", "POST", f"{REVIEWS}/selfsubjectrulesreviews", {"spec": {"namespace": "a"}})[1]
            yield "rules are incomplete", [rules["status"]["incomplete"], "evaluationError" in rules["status"]]
            for name in ("allowed", "denied", "failing"):
                yield (
                    f"impersonating {name}",
                    call(cluster, "jane", "GET", "/api", None, [("Impersonate-User", name)])[0],
                )

            rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["create"]}
            must(cluster, "POST", f"{RBAC}/clusterroles", {"metadata": {"name": "maker"}, "rules": [rule]})
            grant(cluster, "maker", "User", "jane")
            within(PATIENCE, lambda: reviewed(cluster, "jane", verb="create")["allowed"])
            for name in ("allowed-role", "denied-role"):
                must(
                    cluster,
                    "POST",
                    f"{RBAC}/clusterroles",
                    {"metadata": {"name": name}, "rules": [rule | {"verbs": ["*"]}]},
                )
                binding = {"metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name}}
                yield f"binding {name}", call(cluster, "jane", "POST", f"{RBAC}/clusterrolebindings", binding)[0]

            check = "authorizer.group('').resource('secrets').name(object.metadata.name).check('get')"
            verdicts = {
                "an error": "variables.it.errored()",
                "allowed": "variables.it.allowed()",
                "not today": "variables.it.reason() == 'not today'",
            }
            match = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
            policy = {
                "matchConstraints": {"resourceRules": [match]},
                "variables": [{"name": "it", "expression": check}],
                "validations": [{"expression": f"!({test})", "message": name} for name, test in verdicts.items()],
            }
            must(cluster, "POST", f"{POLICIES}ies", {"metadata": {"name": "asks"}, "spec": policy})
            bound = {"policyName": "asks", "validationActions": ["Deny"]}
            must(cluster, "POST", f"{POLICIES}ybindings", {"metadata": {"name": "asks"}, "spec": bound})

            def create(name: str) -> Any:
                return call(cluster, "jane", "POST", f"{CORE}/configmaps?dryRun=All", {"metadata": {"name": name}})

            within(PATIENCE, lambda: create("allowed")[0] == 422, 0.1)
            for name in ("allowed", "denied", "failing"):
                yield f"a policy asks about {name}", create(name)[1]["message"].partition("denied request: ")[2]


def authorization_config(target: str) -> Observations:
    with BackendMock() as mock:

        def hook(name: str, policy: str, *conditions: str, url: str = "", **fields: Any) -> dict[str, Any]:
            mock.routes[f"/{name}"] = by_name
            settings = {
                "timeout": "1s",
                "subjectAccessReviewVersion": "v1",
                "matchConditionSubjectAccessReviewVersion": "v1",
                "failurePolicy": policy,
                "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": str(mock.kubeconfig(name, url))},
                "matchConditions": [{"expression": it} for it in conditions],
            }
            return {"type": "Webhook", "name": name, "webhook": settings | fields}

        def chain(*hooks: dict[str, Any], last: str = "RBAC") -> dict[str, Any]:
            authorizers = [{"type": "Node", "name": "node"}, *hooks, {"type": last, "name": last.lower()}]
            return {"apiVersion": CONFIG, "kind": "AuthorizationConfiguration", "authorizers": authorizers}

        def within_namespace(name: str) -> tuple[str, str]:
            return "has(request.resourceAttributes)", f"request.resourceAttributes.namespace == '{name}'"

        selects = "request.resourceAttributes.?labelSelector.requirements.orValue([]).exists(it, it.key == 'a')"
        hooks = [
            hook("strict", "Deny", *within_namespace("strict")),
            hook("lenient", "NoOpinion", *within_namespace("lenient"), cacheAuthorizedRequests=False),
            hook("absent-strict", "Deny", *within_namespace("absent-strict"), url=ABSENT),
            hook("absent-lenient", "NoOpinion", *within_namespace("absent-lenient"), url=ABSENT),
            hook("erring", "Deny", "request.extra['none'][0] == ''", *within_namespace("erring")),
            hook(
                "selecting",
                "Deny",
                selects,
                "'devs' in request.groups && request.uid != ''",
                subjectAccessReviewVersion="v1beta1",
            ),
        ]
        file = mock.write("authorization.yaml", chain(*hooks))
        cluster = Cluster(target, flags=[f"--authorization-config={file}"])
        add_users(cluster, "jane devs", "boss")
        with cluster:
            grant(cluster, "cluster-admin", "User", "boss")
            within(PATIENCE, lambda: code_of(cluster, "boss", f"{CORE}/secrets") == 200)

            def codes(namespace: str, name: str) -> list[int]:
                return [
                    code_of(cluster, user, f"/api/v1/namespaces/{namespace}/secrets/{name}")
                    for user in ("jane", "boss")
                ]

            for namespace in ("strict", "lenient"):
                for name in ("allowed", "denied", "unknown", "failing", "slow"):
                    yield f"{name} by {namespace}", codes(namespace, name)
                for name in ("allowed", "denied"):
                    codes(namespace, name)
                    yield f"calls for {name} to {namespace}", asked(mock, f"/{namespace}", name)
                for name in ("denied", "unknown", "failing"):
                    yield f"a review of {name} by {namespace}", reviewed(cluster, "joe", namespace=namespace, name=name)
            for namespace in ("absent-strict", "absent-lenient", "erring", "other"):
                yield f"in {namespace}", codes(namespace, "allowed")
            yield "administrators pass", code_of(cluster, None, "/api/v1/namespaces/strict/secrets/denied")
            yield "a condition that fails calls nothing", len(mock.at("/erring"))
            for selector in ("a", "b"):
                code = code_of(
                    cluster, "jane", f"{CORE}/secrets?labelSelector={selector}&fieldSelector=metadata.name%3Dallowed"
                )
                yield f"a condition on the selector {selector}", code
            yield "the review in v1", mock.at("/strict")[0].body["spec"]

            mock.write(file.name, chain(hook("added", "Deny", *within_namespace("other"))))
            yield "a reload", within(PATIENCE, lambda: codes("other", "denied") == [403, 403], 0.1)
            yield "it drops the old webhooks", codes("strict", "denied")
            bad_files = {
                "no YAML": "{",
                "a bad condition": chain(hook("x", "Deny", "1")),
                "no RBAC": chain(last="AlwaysAllow"),
            }
            for name, content in bad_files.items():
                failures = metric(cluster, RELOADS, status="failure")
                mock.write(file.name, content)
                is_counted = within(PATIENCE, lambda n=failures: metric(cluster, RELOADS, status="failure") > n, 0.2)  # type: ignore[misc]
                yield f"a reload of {name}", [is_counted, codes("other", "denied")]
