"""The chains, each with the verdict of Kubernetes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.certificates.making import AUTHORITY, Spec, authority

JANE, REFUSED, NO_HANDSHAKE, ANONYMOUS = "jane in devs", "401", "no handshake", "anonymous"
# Refused for its signature's algorithm, or only as a user.
UNSUPPORTED, NO_USER = "unsupported", "no user"
CA, CLIENT = authority(), Spec("extendedKeyUsage=clientAuth")
V1 = Spec(flags="-x509v1")
PAST = "-not_before 20200101000000Z -not_after 20210101000000Z"
FUTURE = "-not_before 20900101000000Z -not_after 20910101000000Z"
PSS = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:"
UID = "/kubernetesUid="


@dataclass(frozen=True)
class Case:
    name: str
    verdict: str
    # From the root down to the client.
    chain: list[Spec]
    # What the client sends, given the chain.
    sent: Callable[[list[str]], list[str]] = lambda chain: chain[:0:-1] or chain
    # The place in the chain of the certificate that the server trusts.
    trusted: int | None = 0


def versions_and_marks() -> Iterator[Case]:
    yield Case("plain", JANE, [CA, CLIENT])
    yield Case("version 1", JANE, [CA, V1])
    yield Case("a version 1 root", JANE, [V1, CLIENT])
    yield Case("a version 1 intermediate", REFUSED, [CA, V1, CLIENT])
    yield Case("marked as a CA", JANE, [CA, CA])
    yield Case("itself the root", JANE, [CLIENT])
    yield Case("self-signed", REFUSED, [CLIENT], trusted=None)
    yield Case("from another root", REFUSED, [CA, CLIENT], trusted=None)
    yield Case("with its own root sent along", REFUSED, [CA, CLIENT], lambda chain: chain[::-1], trusted=None)
    yield Case("the real root", JANE, [authority(subject="/CN=twin"), CLIENT])
    yield Case("a root of the same name", REFUSED, [authority(key="P-384", subject="/CN=twin"), CLIENT], trusted=None)
    yield Case("a negative serial number", NO_HANDSHAKE, [CA, Spec(flags="-set_serial -5")])
    yield Case("serial number zero", JANE, [CA, Spec(flags="-set_serial 0")])
    for name, extension in (("no CA", "basicConstraints=CA:FALSE"), ("unmarked", "keyUsage=keyCertSign")):
        yield Case(f"a root that is {name}", REFUSED, [Spec(extension), CLIENT])
        yield Case(f"an intermediate that is {name}", REFUSED, [CA, Spec(extension), CLIENT])


def keys_and_digests() -> Iterator[Case]:
    for key in ("P-384", "P-521", "ed25519", "rsa1024", "rsa2048", "rsa2049", "rsa4096", "rsa8192"):
        yield Case(f"a key of {key}", JANE, [CA, Spec(key=key)])
    for key in ("secp256k1", "ed448", "rsa-pss", "rsa768", "rsa8200"):
        yield Case(f"a key of {key}", NO_HANDSHAKE, [CA, Spec(key=key)])
    for key, verdict in (("ed25519", JANE), ("rsa8200", JANE), ("rsa768", REFUSED), ("ed448", UNSUPPORTED)):
        yield Case(f"signed by {key}", verdict, [authority(key=key), CLIENT])
    for key in ("P-256", "P-384", "P-521", "rsa1024", "rsa2048"):
        for digest in ("sha1", "sha224", "sha256", "sha384", "sha512"):
            verdict = UNSUPPORTED if digest in ("sha1", "sha224") else JANE
            yield Case(f"signed by {key} with {digest}", verdict, [authority(key=key), Spec(flags=f"-{digest}")])
    rsa = authority(key="rsa2048")
    for digest in ("sha256", "sha384", "sha512"):
        yield Case(f"PSS with {digest}", JANE, [rsa, Spec(flags=f"-{digest} {PSS}digest")])
    yield Case("PSS by rsa1024", JANE, [authority(key="rsa1024"), Spec(flags=f"{PSS}digest")])
    yield Case("PSS with a long salt", REFUSED, [rsa, Spec(flags=f"{PSS}max")])
    yield Case("PSS with two digests", REFUSED, [rsa, Spec(flags=f"{PSS}digest -sigopt rsa_mgf1_md:sha512")])
    yield Case("MD5", UNSUPPORTED, [rsa, Spec(flags="-md5")])
    yield Case("a root that signed itself with SHA-1", JANE, [authority(key="rsa2048", flags="-sha1"), CLIENT])
    # The same names as the real ones, so that each check of a signature has to say no.
    for key in ("P-256", "P-384", "P-521", "rsa1024", "rsa2048", "ed25519"):
        real = authority(key=key, subject=f"/CN=forged-{key}")
        signing = Spec(flags="" if key == "ed25519" else "-sha512")
        yield Case(f"the real {key}", JANE, [real, signing])
        yield Case(f"a forged {key}", REFUSED, [CA, real, signing], lambda chain: chain[2:], trusted=None)


def paths() -> Iterator[Case]:
    long = [CA, CA, CA, CLIENT]
    yield Case("two intermediates", JANE, long)
    yield Case("intermediates out of order, and the root", JANE, long, lambda chain: [chain[3], *chain[:3]])
    yield Case("an intermediate left out", REFUSED, long, lambda chain: [chain[3], chain[2]])
    yield Case("a trusted intermediate", JANE, long, lambda chain: chain[3:], trusted=2)
    yield Case("twelve intermediates", JANE, [*[CA] * 13, CLIENT])
    for most, below, verdict in ((0, 0, JANE), (0, 1, REFUSED), (1, 1, JANE), (1, 2, REFUSED)):
        limited = [Spec(f"{AUTHORITY},pathlen:{most}"), *[CA] * below, CLIENT]
        yield Case(f"{below} below a root that allows {most}", verdict, limited)
        yield Case(f"{below} below an intermediate that allows {most}", verdict, [CA, *limited])
    for when, dates in (("expired", PAST), ("early", FUTURE)):
        yield from at_each_place(when, REFUSED, flags=dates)


def usages() -> Iterator[Case]:
    for purposes, verdict in (
        ("serverAuth", REFUSED),
        ("serverAuth,clientAuth", JANE),
        ("anyExtendedKeyUsage", JANE),
        ("1.2.3.4", REFUSED),
    ):
        yield from at_each_place(f"for {purposes}", verdict, f"extendedKeyUsage={purposes}")
    yield Case("only for key encipherment", JANE, [CA, Spec("keyUsage=critical,keyEncipherment")])
    yield Case("a root that may not sign", REFUSED, [authority("keyUsage=digitalSignature"), CLIENT])
    yield Case("an intermediate that may not sign", REFUSED, [CA, authority("keyUsage=cRLSign"), CLIENT])
    yield from at_each_place("with an unknown extension", JANE, "1.2.3.4=ASN1:NULL")
    yield from at_each_place("with an unknown critical extension", REFUSED, "1.2.3.4=critical,ASN1:NULL")
    yield Case("critical policies", JANE, [CA, Spec("certificatePolicies=critical,1.2.3")])
    yield Case("a critical revocation list", JANE, [CA, Spec("crlDistributionPoints=critical,URI:http://a.test/")])
    yield Case("a critical name of an unusual type", REFUSED, [CA, Spec("subjectAltName=critical,RID:1.2.3")])


def name_constraints() -> Iterator[Case]:
    for constraint, names, verdict in (
        ("permitted;DNS:a.test", "DNS:b.A.test", JANE),
        ("permitted;DNS:a.test", "DNS:ba.test", REFUSED),
        ("permitted;DNS:a.test", "DNS:a.test,DNS:b.test", REFUSED),
        ("permitted;DNS:a.test", "IP:10.0.0.1", JANE),
        ("permitted;DNS:.a.test", "DNS:a.test", REFUSED),
        ("permitted;DNS:a.test,excluded;DNS:b.a.test", "DNS:c.b.a.test", REFUSED),
        ("excluded;DNS:a.test", "DNS:b.test", JANE),
        ("permitted;IP:10.0.0.0/255.0.0.0", "IP:10.1.2.3", JANE),
        ("permitted;IP:10.0.0.0/255.0.0.0", "IP:11.1.2.3", REFUSED),
        ("permitted;IP:10.0.0.0/255.0.0.0", "IP:fd00::1", REFUSED),
        ("permitted;email:a.test", "email:jane@a.test", JANE),
        ("permitted;email:ann@a.test", "email:jane@a.test", REFUSED),
        ("permitted;URI:a.test", "URI:spiffe://a.test/jane", JANE),
        ("permitted;URI:a.test", "URI:spiffe://b.test/a.test", REFUSED),
        ("excluded;URI:a.test", "URI:urn:jane", REFUSED),
    ):
        bound, client = authority(f"nameConstraints=critical,{constraint}"), Spec(f"subjectAltName={names}")
        yield Case(f"{names} under a root with {constraint}", verdict, [bound, client])
        yield Case(f"{names} under an intermediate with {constraint}", verdict, [CA, bound, client])
    bound = authority("nameConstraints=critical,permitted;DNS:a.test")
    yield Case("no alternative name under constraints", JANE, [bound, CLIENT])
    yield Case("an intermediate outside constraints", REFUSED, [bound, authority("subjectAltName=DNS:b.test"), CLIENT])
    for mark, verdict in (("critical,", REFUSED), ("", JANE)):
        on_subject = authority(f"nameConstraints={mark}permitted;dirName:name\n[name]\nO=ops")
        yield Case(f"a {mark}constraint on the subject", verdict, [on_subject, CLIENT])


def policies() -> Iterator[Case]:
    required, anything = "policyConstraints=requireExplicitPolicy:0", "certificatePolicies=2.5.29.32.0"
    first, mapped = "certificatePolicies=1.2.1", "certificatePolicies=1.2.1\npolicyMappings=1.2.1:1.2.2"
    for issuers, own, verdict in (
        ([first], "1.2.2", JANE),
        ([f"{first}\n{required}"], "1.2.1", JANE),
        ([f"{first}\n{required}"], "1.2.2", REFUSED),
        ([f"{first}\n{required}"], "2.5.29.32.0", JANE),
        ([f"{first}\n{required}\ninhibitAnyPolicy=0"], "2.5.29.32.0", REFUSED),
        ([f"{anything}\n{required}"], "1.2.2", JANE),
        ([f"{mapped}\n{required}"], "1.2.2", JANE),
        ([f"{mapped}\n{required}"], "1.2.1", REFUSED),
        ([f"{first}\n{required},inhibitPolicyMapping:0", mapped], "1.2.2", REFUSED),
        ([f"{first}\npolicyConstraints=requireExplicitPolicy:1"], "1.2.2", REFUSED),
        ([f"{first}\npolicyConstraints=requireExplicitPolicy:2"], "1.2.2", JANE),
    ):
        chain = [CA, *map(authority, issuers), Spec(f"certificatePolicies={own}")]
        yield Case(f"the policy {own} under {issuers}", verdict, chain)


def subjects() -> Iterator[Case]:
    for subject, verdict in (
        ("/O=a/O=b/CN=first/CN=last", "last in a b"),
        ("/O=devs", ANONYMOUS),
        (f"/O=devs/CN=jane{UID}7", f"{JANE} as 7"),
        (f"/O=devs/CN=jane{UID}7{UID}8", NO_USER),
    ):
        yield Case(f"the subject {subject}", verdict, [CA, Spec(subject=subject)])
    for encoding, mask in (("UTF-8", "utf8only"), ("T61", "MASK:0x4"), ("BMP", "MASK:0x800")):
        yield Case(f"names in {encoding}", "zoë in dév", [CA, Spec(subject="/O=dév/CN=zoë", string_mask=mask)])


def at_each_place(name: str, verdict: str, extensions: str = "", flags: str = "") -> Iterator[Case]:
    odd = authority(extensions, flags=flags)
    yield Case(f"a client {name}", verdict, [CA, Spec(extensions, flags=flags)])
    yield Case(f"an intermediate {name}", verdict, [CA, odd, CLIENT])
    yield Case(f"a root {name}", verdict, [odd, CLIENT])


def all_cases() -> list[Case]:
    groups = (versions_and_marks, keys_and_digests, paths, usages, name_constraints, policies, subjects)
    return [case for group in groups for case in group()]
