"""OpenID Connect, the authentication file, and the token webhook."""

from __future__ import annotations

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.claims import within
from harness.mocks.backend_mock import BackendMock
from harness.mocks.issuer_mock import AUDIENCE, CURVES, IssuerMock, make_key
from harness.production.common import (
    ABSENT,
    CONFIG,
    PATIENCE,
    Observations,
    Promise,
    call,
    code_of,
    metric,
    steady,
    whoami,
)
from harness.servers.cluster import TOKEN, Cluster

REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
RELOADS = "apiserver_authentication_config_controller_automatic_reloads_total"


def verbose(target: str) -> list[str]:
    return [] if target == "reference" else ["-v=9"]


def is_known(cluster: Cluster, token: str) -> bool:
    return within(PATIENCE, lambda: code_of(cluster, token, "/api") == 200, 0.1)


def oidc_flags(target: str) -> Observations:
    with BackendMock() as mock:
        issuer, elsewhere, now = IssuerMock(mock, "sso"), IssuerMock(mock, "elsewhere"), int(time.time())
        issuer.keys["curve"] = make_key("P-256")
        flags = [f"issuer-url={issuer.url}", f"client-id={AUDIENCE}", f"ca-file={mock.folder}/ca.crt"]
        flags += ["groups-claim=groups", "groups-prefix=sso:", "required-claim=tenant=a=b", "signing-algs=RS256,PS384"]

        def token(*arguments: Any, **claims: Any) -> str:
            claims.setdefault("tenant", "a=b")
            return issuer.token(*arguments, **claims)

        mock.routes["/groups"] = lambda _: issuer.token(groups=["far"])
        mock.routes["/other-groups"] = lambda _: elsewhere.token(groups=["farther"])
        mock.routes["/forged-groups"] = lambda _: issuer.token(key=make_key(), groups=["far"])

        def distributed(path: str, **claims: Any) -> str:
            source = {"endpoint": f"{mock.url}{path}", "access_token": "pass"}
            return token(_claim_names={"groups": "it"}, _claim_sources={"it": source}, **claims)

        good = token()
        tokens = {
            "plain": good,
            "groups": token(groups=["a", "b"], jti="42"),
            "one group": token(groups="a"),
            "null groups": token(groups=None),
            "an empty group": token(groups=[""]),
            "groups of numbers": token(groups=[1]),
            "several audiences": token(aud=["other", AUDIENCE]),
            "another audience": token(aud="other"),
            "no audience": token(aud=...),
            "another issuer": token(iss=elsewhere.url),
            "the issuer with a slash": token(iss=issuer.url + "/"),
            "expired": token(exp=now - 5),
            "no expiry": token(exp=...),
            "an expiry with a fraction": token(exp=now + 600.5),
            "an expiry in quotes": token(exp=str(now + 600)),
            "a huge expiry": token(exp=1e15),
            "valid in a minute": token(nbf=now + 60),
            "valid in an hour": token(nbf=now + 3600),
            "issued in an hour": token(iat=now + 3600),
            "a time that is no number": token(nbf="soon"),
            "no subject": token(sub=...),
            "an empty subject": token(sub=""),
            "a number as the subject": token(sub=1),
            "a number as the ID": token(jti=1),
            "without the required claim": token(tenant=...),
            "another required claim": token(tenant="a"),
            "PS384": token("PS384"),
            "no key ID": token(kid=None),
            "RS512, which is not listed": token("RS512"),
            "ES256, which is not listed": token("ES256", "curve"),
            "none": token("none"),
            "HS256": token("HS256"),
            "another key": token(key=make_key()),
            "another payload": ".".join([good.split(".")[0], token(sub="root").split(".")[1], good.split(".")[2]]),
            "four parts": good + ".AAAA",
            "no JWT": "a.b.c",
            "distributed groups": distributed("/groups"),
            "distributed groups of another issuer": distributed("/other-groups"),
            "distributed groups beside own ones": distributed("/groups", groups=["near"]),
            "distributed groups that are forged": distributed("/forged-groups"),
            "distributed groups that are missing": distributed("/missing"),
            "distributed groups without a source": token(_claim_names={"groups": "it"}),
        }
        with Cluster(target, flags=[*(f"--oidc-{flag}" for flag in flags), *verbose(target)]) as cluster:
            yield "the issuer is found", is_known(cluster, good)
            # The reference refuses the first such token, while it looks up the issuer of the groups.
            for name in ("distributed groups", "distributed groups of another issuer"):
                is_known(cluster, tokens[name])
            for name, sent in tokens.items():
                yield name, whoami(cluster, sent, mock)
            yield "the source of groups is shown its token", mock.at("/groups")[0].authorization
            for audiences in ([], [AUDIENCE]):
                status = call(cluster, None, "POST", REVIEWS, {"spec": {"token": good, "audiences": audiences}})[1][
                    "status"
                ]
                yield f"a review for {audiences}", steady(status | {"error": "error" in status}, mock)

            issuer.keys = {"second": make_key()}
            yield "a new key works at once", whoami(cluster, token(kid="second"), mock)
            old_key = make_key()
            before, began = issuer.fetches(), time.monotonic()
            yield (
                "unknown keys",
                sorted({code_of(cluster, token(kid=f"k{n}", key=old_key), "/api") for n in range(100)}),
            )
            allowed = 5 + (time.monotonic() - began) / 5
            yield "they cause few fetches", Promise(issuer.fetches() - before <= allowed)
            mock.routes["/sso/keys"] = lambda _: 500
            yield "known keys outlast the issuer", whoami(cluster, token(kid="second", sub="joe"), mock)
            logs = cluster.logs()
            yield (
                "no token is logged",
                Promise(not any(it.split(".")[1] in logs for it in tokens.values() if len(it) > 9)),
            )


def configuration(*jwt: dict[str, Any], anonymous: Any = None) -> dict[str, Any]:
    anonymous = anonymous or {"enabled": True, "conditions": [{"path": "/livez"}, {"path": "/api"}]}
    return {"apiVersion": CONFIG, "kind": "AuthenticationConfiguration", "jwt": list(jwt), "anonymous": anonymous}


def authentication_config(target: str) -> Observations:
    with BackendMock() as mock:
        names = ("plain", "mail", "rules", "moved", "lying", "late", "stuck", "added")
        plain, mail, rules, moved, lying, late, stuck, added = (IssuerMock(mock, name) for name in names)
        plain.keys |= {curve: make_key(curve) for curve in CURVES}
        lying.document["issuer"] = plain.url
        mock.routes["/found-here"] = mock.routes.pop(moved.discovery)
        late_discovery, released = mock.routes.pop(late.discovery), threading.Event()
        mock.routes[stuck.discovery] = lambda _: released.wait(PATIENCE) and 500
        mappings = {
            "username": {"expression": "claims.sub + '@rules'"},
            "groups": {"expression": "claims.?roles.orValue([])"},
            "uid": {"expression": "claims.?id.orValue('')"},
            "extra": [
                {"key": "example.com/team", "valueExpression": "claims.?org.team.orValue(null)"},
                {"key": "example.com/kind", "valueExpression": "type(claims.exp) == double ? 'double' : 'other'"},
            ],
        }
        by_mail = {"username": {"claim": "email", "prefix": ""}, "uid": {"claim": "sub"}}
        entries = [
            plain.entry(issuer={"audiences": [AUDIENCE, "second"], "audienceMatchPolicy": "MatchAny"}),
            mail.entry(claimMappings=by_mail, claimValidationRules=[{"claim": "hd"}]),
            rules.entry(
                claimMappings=mappings,
                claimValidationRules=[
                    {"expression": "claims.exp - claims.?nbf.orValue(claims.exp) <= 3600", "message": "long"}
                ],
                userValidationRules=[
                    {"expression": "!user.username.startsWith('system:')", "message": "reserved"},
                    {"expression": "user.groups.all(it, !it.startsWith('system:')) && user.uid != '0'"},
                    {"expression": "!('x' in user.extra[?'example.com/team'].orValue([]))"},
                ],
            ),
            moved.entry(issuer={"discoveryURL": f"{mock.url}/found-here"}),
            lying.entry(),
            late.entry(),
            stuck.entry(),
            plain.entry(issuer={"url": ABSENT}),
        ]
        file = mock.write("authentication.yaml", configuration(*entries))
        with Cluster(target, flags=[f"--authentication-config={file}", *verbose(target)]) as cluster:
            yield "issuers that are down hold up no other", is_known(cluster, plain.token())
            released.set()
            for issuer in (rules, moved):
                is_known(cluster, issuer.token())
            is_known(cluster, mail.token(email="a", hd=""))
            tokens = {
                **{name: plain.token(name) for name in ("RS384", "RS512", "PS256", "PS512", "none", "HS256")},
                **{name: plain.token(name, kid) for name, kid in zip(("ES256", "ES384", "ES512"), CURVES, strict=True)},
                "ES384 with a key for ES256": plain.token("ES384", "P-256"),
                "the second audience": plain.token(aud="second"),
                "the key of another issuer": plain.token(key=mail.keys["first"]),
                "an address": mail.token(email="j@x", hd=""),
                "a verified address": mail.token(email="j@x", email_verified=True, hd=""),
                "an unverified address": mail.token(email="j@x", email_verified=False, hd=""),
                "an address verified in quotes": mail.token(email="j@x", email_verified="true", hd=""),
                "no claim for the UID": mail.token(email="j@x", sub=..., hd=""),
                "no claim that must be empty": mail.token(email="j@x"),
                "expressions": rules.token(roles=["a", "", "b"], id="7", org={"team": ["t", ""]}, jti="j"),
                "expressions of single texts": rules.token(roles="a", org={"team": "t"}),
                "expressions of empty texts": rules.token(roles="", org={"team": ""}),
                "groups that are null": rules.token(roles=None),
                "groups that are numbers": rules.token(roles=[1]),
                "a UID that is a number": rules.token(id=7),
                "an expression that fails": rules.token(sub=...),
                "a claim rule that is false": rules.token(nbf=1),
                "a reserved name": rules.token(sub="system:x"),
                "a reserved group": rules.token(roles=["system:masters"]),
                "a reserved UID": rules.token(id="0"),
                "a reserved extra": rules.token(org={"team": "x"}),
                "discovery at another URL": moved.token(),
                "discovery that names another issuer": lying.token(),
                "an issuer without discovery": late.token(),
                "an issuer that fails": stuck.token(),
                "an absent issuer": plain.token(iss=ABSENT),
            }
            for name, sent in tokens.items():
                yield name, whoami(cluster, sent, mock)
            yield "an empty name is refused", Promise(code_of(cluster, mail.token(email="", hd=""), "/api") == 401)
            for path in ("/livez", "/livez?verbose", "/livez/", "/livez/ping", "/readyz", "/api", "/version"):
                yield f"anonymous {path}", code_of(cluster, "", path)
            yield "a bad token on an open path", code_of(cluster, "bad", "/livez")
            mock.routes[late.discovery] = late_discovery
            yield "an issuer that comes up later", is_known(cluster, late.token())

            mock.write(file.name, configuration(plain.entry(), added.entry()))
            yield "a new issuer is taken in", is_known(cluster, added.token())
            yield "a removed one is not believed", code_of(cluster, moved.token(sub="new"), "/api")
            broken = mail.entry(claimMappings={"username": {"expression": "claims.("}})
            bad_files = {
                "no YAML": "{",
                "a bad expression": configuration(broken),
                "other anonymous access": configuration(mail.entry(), anonymous={"enabled": True}),
            }
            for name, content in bad_files.items():
                failures = metric(cluster, RELOADS, status="failure")
                mock.write(file.name, content)
                is_counted = within(PATIENCE, lambda n=failures: metric(cluster, RELOADS, status="failure") > n, 0.2)  # type: ignore[misc]
                yield f"a reload of {name}", [is_counted, code_of(cluster, added.token(sub=name), "/api")]
            mock.write(file.name, configuration(plain.entry(issuer={"url": ABSENT + "/new"})))
            time.sleep(2.5)
            yield "a reload with an issuer that is absent", code_of(cluster, added.token(sub="still"), "/api")
            yield "the administrator's token", code_of(cluster, TOKEN, "/api")


def token_webhook(target: str) -> Observations:
    with BackendMock() as mock:
        user = {"username": "jane", "uid": "1", "groups": ["devs"], "extra": {"a": ["b"]}}
        statuses = {
            "good": {"authenticated": True, "user": user},
            "refused": {"authenticated": False, "user": user},
            "errored": {"authenticated": False, "error": "no"},
            "for-others": {"authenticated": True, "user": user, "audiences": ["others"]},
            "slow": {"authenticated": True, "user": user},
            "flaky": {"authenticated": True, "user": user},
        }

        def calls(name: str) -> int:
            return sum(it.body["spec"]["token"] == f"secret-{name}" for it in mock.at("/tokens"))

        def answer(review: Any) -> Any:
            name = review["spec"]["token"].removeprefix("secret-")
            time.sleep(1 if name == "slow" else 0)
            if name == "flaky" and calls(name) == 1:
                return 500
            odd = {"forbidden": 403, "garbage": f"<html>secret-{name}", "untyped": {"status": statuses["good"]}}
            odd["nameless"] = review | {"status": {"authenticated": True}}
            return odd.get(name) or review | {"status": statuses.get(name, {})}

        mock.routes["/tokens"] = answer
        credentials = {"client-certificate": "client.crt", "client-key": "client.key", "token": "own"}
        flags = [f"config-file={mock.kubeconfig('tokens', **credentials)}", "cache-ttl=15s"]
        flags = [*(f"--authentication-token-webhook-{flag}" for flag in flags), *verbose(target)]
        with Cluster(target, flags=flags) as cluster:
            for name in [*statuses, "forbidden", "garbage", "untyped"]:
                with ThreadPoolExecutor(4 if name == "slow" else 1) as pool:
                    seen = list(pool.map(lambda token: whoami(cluster, token, mock), [f"secret-{name}"] * 2))
                yield name, [seen, calls(name)]
            yield "a user without a name is refused", Promise(code_of(cluster, "secret-nameless", "/api") == 401)
            first = mock.at("/tokens")[0]
            yield "the review", [first.body["apiVersion"], first.body["kind"], first.body["spec"], *first[2:]]
            yield "a static token is not sent", [code_of(cluster, TOKEN, "/api"), TOKEN in str(mock.received)]
            for name, audiences in (("good", []), ("good", ["others"]), ("for-others", ["x", "others"])):
                review = {"spec": {"token": f"secret-{name}", "audiences": audiences}}
                status = call(cluster, None, "POST", REVIEWS, review)[1]["status"]
                yield f"a review of {name} for {audiences}", status | {"error": "error" in status}
            statuses["good"] = {}
            yield (
                "a revoked token goes with the cache",
                within(PATIENCE, lambda: code_of(cluster, "secret-good", "/api") == 401, 0.3),
            )
            yield "no token is logged", Promise("secret-" not in cluster.logs())
        flags = [f"config-file={mock.kubeconfig('absent', ABSENT)}", "version=v1"]
        with Cluster(target, flags=[f"--authentication-token-webhook-{flag}" for flag in flags]) as cluster:
            yield "an absent webhook", [code_of(cluster, token, "/api") for token in ("secret-slow", TOKEN)]
