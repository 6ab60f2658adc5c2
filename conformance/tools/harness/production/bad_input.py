"""Flags and files that must stop a start. kelson must also name the file and the field."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from harness.claims import within
from harness.mocks.backend_mock import BackendMock
from harness.mocks.issuer_mock import IssuerMock
from harness.production.common import CONFIG, PATIENCE, Observations, Promise
from harness.servers.cluster import Cluster
from harness.servers.etcd import Etcd

# Flags in which FILE stands for a file with the content, and words that kelson's message must have.
Case = tuple[str, Any, str]


def authentication_cases(mock: BackendMock) -> Iterator[Case]:
    issuer = IssuerMock(mock, "sso")
    entry, name = issuer.entry, {"claim": "sub", "prefix": ""}

    def case(words: str, *jwt: Any, flags: str = "", **fields: Any) -> Case:
        content = {"apiVersion": CONFIG, "kind": "AuthenticationConfiguration", "jwt": list(jwt)} | fields
        return f"--authentication-config=FILE {flags}", content, words

    def mapping(words: str, **mappings: Any) -> Case:
        return case(f"jwt[0].claimMappings.{words}", entry(claimMappings={"username": name} | mappings))

    yield case("kind", kind="Other")
    yield case("jwt[0].isuer", entry(isuer={}))
    yield case("jwt[1].issuer.url", entry(), entry())
    yield case("jwt[0].issuer.url", entry(issuer={"url": "https://kubernetes.default.svc.cluster.local"}))
    for url in ("http://a", "https://a?b", "https://u@a", ""):
        yield case("jwt[0].issuer.url", entry(issuer={"url": url}))
    yield case("jwt[0].issuer.discoveryURL", entry(issuer={"discoveryURL": issuer.url + "/"}))
    yield case("jwt[0].issuer.audiences", entry(issuer={"audiences": []}))
    yield case("jwt[0].issuer.audienceMatchPolicy", entry(issuer={"audiences": ["a", "b"]}))
    yield case("jwt[0].issuer.certificateAuthority", entry(issuer={"certificateAuthority": "junk"}))
    yield case("jwt[0].issuer.egressSelectorType", entry(issuer={"egressSelectorType": "etcd"}))
    yield case("jwt[0].issuer.egressSelectorType", entry(issuer={"egressSelectorType": "cluster"}))
    yield mapping("username", username={})
    yield mapping("username.prefix", username={"claim": "sub"})
    yield mapping("username.prefix", username={"expression": "claims.sub", "prefix": ""})
    yield mapping("username.expression", username={"expression": "claims.email"})
    yield mapping("username.expression", username={"expression": "claims.?email.orValue('')"})
    yield mapping("username.expression", username={"expression": "user.username"})
    yield mapping("groups", groups=name | {"expression": "claims.a"})
    for key in ("plain", "Example.com/a", "k8s.io/a", "x.kubernetes.io/a"):
        yield mapping("extra[0].key", extra=[{"key": key, "valueExpression": "'a'"}])
    for rule in (
        {},
        {"expression": "claims.a"},
        {"claim": "a", "message": "b"},
        {"expression": "true", "requiredValue": "a"},
    ):
        yield case("jwt[0].claimValidationRules[0]", entry(claimValidationRules=[rule]))
    yield case("jwt[0].userValidationRules[0]", entry(userValidationRules=[{"expression": "user.name == ''"}]))
    yield case("anonymous.conditions", anonymous={"enabled": False, "conditions": [{"path": "/a"}]})
    yield case("--anonymous-auth", anonymous={"enabled": True}, flags="--anonymous-auth=true")
    oidc = "--oidc-issuer-url=https://127.0.0.1:1 --oidc-client-id=a"
    yield case("--oidc", entry(), flags=oidc)
    yield case("--oidc", flags=oidc)
    yield "--authentication-config=FILE", "", "kind"
    yield "--oidc-issuer-url=https://a", None, "--oidc-client-id"
    yield "--oidc-groups-claim=a", None, "--oidc-issuer-url"
    yield "--oidc-issuer-url=http://a --oidc-client-id=a", None, "--oidc-issuer-url"
    yield f"{oidc} --oidc-signing-algs=HS256", None, "--oidc-signing-algs"
    yield f"{oidc} --oidc-ca-file=FILE", "junk", "--oidc-ca-file"
    hook = "--authentication-token-webhook"
    yield f"{hook}-config-file=FILE", {"current-context": "none"}, "current-context"
    yield f"{hook}-config-file={mock.kubeconfig('hook')} {hook}-version=v2", None, f"{hook}-version"


def authorization_cases(mock: BackendMock) -> Iterator[Case]:
    connection = {"type": "KubeConfigFile", "kubeConfigFile": str(mock.kubeconfig("hook"))}
    good = {"timeout": "3s", "subjectAccessReviewVersion": "v1", "failurePolicy": "Deny", "connectionInfo": connection}
    rbac = {"type": "RBAC", "name": "rbac"}

    def case(words: str, *authorizers: Any, flags: str = "") -> Case:
        content = {"apiVersion": CONFIG, "kind": "AuthorizationConfiguration", "authorizers": list(authorizers)}
        return f"--authorization-config=FILE {flags}", content, words

    def hook(field: str, value: Any, **more: Any) -> Case:
        return case(
            f"authorizers[0].webhook.{field}", {"type": "Webhook", "name": "a", "webhook": good | more | {field: value}}
        )

    yield case("authorizers")
    yield case("authorizers[1].type", rbac, rbac | {"name": "other"})
    yield case("authorizers[1].name", rbac, rbac | {"type": "Node"})
    yield case("authorizers[0].name", rbac | {"name": "A B"})
    yield case("authorizers[0].name", rbac | {"name": "other"})
    yield case("authorizers[0].type", rbac | {"type": "ABAC"})
    yield case("authorizers[0].webhook", rbac | {"type": "Webhook"})
    yield case("authorizers[0].webhook", rbac | {"webhook": good})
    yield case("--authorization-mode", rbac, flags="--authorization-mode=RBAC")
    for field, value in [
        ("timeout", "31s"),
        ("timeout", None),
        ("timeout", "3"),
        ("authorizedTTL", "-1s"),
        ("failurePolicy", "Allow"),
    ]:
        yield hook(field, value)
    yield hook("subjectAccessReviewVersion", "v2")
    yield hook("connectionInfo", {"type": "InClusterConfig"})
    yield hook("connectionInfo", connection | {"kubeConfigFile": "relative"})
    yield hook("connectionInfo", connection | {"kubeConfigFile": "/no/such/file"})
    yield hook("matchConditionSubjectAccessReviewVersion", None, matchConditions=[{"expression": "true"}])
    for expression in ("request.user", "request.none == ''", ""):
        yield hook("matchConditions", [{"expression": expression}], matchConditionSubjectAccessReviewVersion="v1")
    yield "--authorization-mode=Webhook", None, "--authorization-webhook-config-file"
    yield f"--authorization-mode=RBAC --authorization-webhook-config-file={mock.kubeconfig('hook')}", None, "Webhook"


def admission_cases(mock: BackendMock) -> Iterator[Case]:
    def case(name: str, words: str, configuration: Any) -> Case:
        content = {
            "apiVersion": CONFIG,
            "kind": "AdmissionConfiguration",
            "plugins": [{"name": name, "configuration": configuration}],
        }
        return f"--enable-admission-plugins={name} --admission-control-config-file=FILE", content, words

    events = {"apiVersion": "eventratelimit.admission.k8s.io/v1alpha1", "kind": "Configuration"}
    security = {"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration"}
    tolerations = {"apiVersion": "podtolerationrestriction.admission.k8s.io/v1alpha1", "kind": "Configuration"}
    for name in ("EventRateLimit", "ImagePolicyWebhook"):
        yield f"--enable-admission-plugins={name}", None, "--admission-control-config-file"
    yield case("EventRateLimit", "limits[0].qps", events | {"limits": [{"type": "Server", "burst": 1}]})
    yield case("EventRateLimit", "limits[0].type", events | {"limits": [{"type": "Pod", "qps": 1, "burst": 1}]})
    yield case("PodSecurity", "defaults.enforce", security | {"defaults": {"enforce": "strict"}})
    yield case("PodSecurity", "defaults.warn-version", security | {"defaults": {"warn-version": "1.30"}})
    yield case("PodSecurity", "exemptions.namespaces[0]", security | {"exemptions": {"namespaces": ["A"]}})
    yield case("PodTolerationRestriction", "default[0]", tolerations | {"default": [{"operator": "Maybe"}]})
    yield case(
        "ImagePolicyWebhook",
        "allowTTL",
        {"imagePolicy": {"kubeConfigFile": str(mock.kubeconfig("hook")), "allowTTL": 9999}},
    )
    yield case(
        "ResourceQuota",
        "limitedResources[0].resource",
        {"apiVersion": CONFIG, "kind": "ResourceQuotaConfiguration", "limitedResources": [{}]},
    )
    yield case(
        "MutatingAdmissionWebhook",
        "kubeConfigFile",
        {"apiVersion": CONFIG, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": "a"},
    )


def other_cases(mock: BackendMock) -> Iterator[Case]:
    good = {"apiVersion": "v2", "name": "a", "endpoint": "unix:///none.sock"}
    wrong = [
        ("apiVersion", "v1"),
        ("name", "a:b"),
        ("name", ""),
        ("endpoint", "tcp://a"),
        ("timeout", "0s"),
        ("cachesize", 1),
    ]
    for field, value in wrong:
        resources = [{"resources": ["secrets"], "providers": [{"kms": good | {field: value}}]}]
        content = {"apiVersion": CONFIG, "kind": "EncryptionConfiguration", "resources": resources}
        yield "--encryption-provider-config=FILE", content, f"resources[0].providers[0].kms.{field}"
    yield "--encryption-provider-config-automatic-reload", None, "--encryption-provider-config"
    policy = mock.write(
        "policy.yaml", {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
    )
    audit = f"--audit-policy-file={policy} --audit-webhook-config-file={mock.kubeconfig('hook')}"
    for flag in ("mode=later", "batch-max-size=0", "batch-buffer-size=0", "batch-throttle-qps=0", "version=v2"):
        yield f"{audit} --audit-webhook-{flag}", None, flag.split("=")[0]
    yield f"{audit} --audit-webhook-truncate-enabled --audit-webhook-truncate-max-batch-size=1", None, "max-batch-size"


def has_started_or_ended(cluster: Cluster) -> bool:
    return cluster.server.poll() is not None or any(it in cluster.logs() for it in ("is ready at", "Serving securely"))


def bad_input(target: str) -> Observations:
    with BackendMock() as mock:
        etcd = None if target == "kelson" else Etcd().__enter__()
        for cases in (authentication_cases, authorization_cases, admission_cases, other_cases):
            for number, (flags, content, words) in enumerate(cases(mock)):
                file = mock.write("bad.yaml", content)
                cluster = Cluster(target, flags=flags.replace("FILE", str(file)).split(), etcd=etcd, in_memory=not etcd)
                cluster.launch()
                within(PATIENCE, partial(has_started_or_ended, cluster))
                name, said = f"{cases.__name__} {number}, about {words}", cluster.logs()
                yield name, "starts" if cluster.server.poll() is None else "refused"
                is_named = words in said and (content is None or words.startswith("--") or file.name in said)
                yield f"{name}, is named: {said.strip()[:300]}", Promise(is_named or cluster.server.poll() is None)
                cluster.close()
        if etcd:
            etcd.close()
