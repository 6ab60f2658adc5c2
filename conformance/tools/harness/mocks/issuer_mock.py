"""An OpenID Connect issuer under one path of a BackendMock."""

from __future__ import annotations

import base64
import hmac
import json
import time
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from harness.mocks.backend_mock import BackendMock

HASHES = {"256": hashes.SHA256(), "384": hashes.SHA384(), "512": hashes.SHA512()}
CURVES = {"P-256": ec.SECP256R1(), "P-384": ec.SECP384R1(), "P-521": ec.SECP521R1()}
AUDIENCE = "cluster"
Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def make_key(kind: str = "RSA") -> Key:
    return ec.generate_private_key(CURVES[kind]) if kind in CURVES else rsa.generate_private_key(65537, 2048)


def public_jwk(name: str, key: Key) -> dict[str, str]:
    if isinstance(key, rsa.RSAPrivateKey):
        modulus = key.public_key().public_numbers().n.to_bytes(key.key_size // 8)
        return {"kid": name, "kty": "RSA", "use": "sig", "n": encoded(modulus), "e": "AQAB"}
    point, width = key.public_key().public_numbers(), (key.key_size + 7) // 8
    x, y = (encoded(it.to_bytes(width)) for it in (point.x, point.y))
    return {"kid": name, "kty": "EC", "crv": f"P-{key.key_size}", "x": x, "y": y}


def signature(algorithm: str, key: Key, message: bytes) -> bytes:
    if algorithm == "none":
        return b""
    if algorithm == "HS256":
        return hmac.digest(json.dumps(public_jwk("", key)).encode(), message, "sha256")
    digest = HASHES[algorithm[2:]]
    if isinstance(key, ec.EllipticCurvePrivateKey):
        numbers = decode_dss_signature(key.sign(message, ec.ECDSA(digest)))
        return b"".join(it.to_bytes((key.key_size + 7) // 8) for it in numbers)
    salted = padding.PSS(padding.MGF1(digest), digest.digest_size)
    return key.sign(message, salted if algorithm.startswith("PS") else padding.PKCS1v15(), digest)


class IssuerMock:
    def __init__(self, mock: BackendMock, name: str) -> None:
        self.mock, self.name, self.url = mock, name, f"{mock.url}/{name}"
        self.keys = {"first": make_key()}
        self.discovery = f"/{name}/.well-known/openid-configuration"
        self.document = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        mock.routes[self.discovery] = lambda _: self.document
        mock.routes[f"/{name}/keys"] = lambda _: {"keys": [public_jwk(*it) for it in self.keys.items()]}

    def fetches(self) -> int:
        return len(self.mock.at(f"/{self.name}/keys"))

    def entry(self, **fields: Any) -> dict[str, Any]:
        """An entry of `jwt` in an AuthenticationConfiguration."""
        issuer = {"url": self.url, "audiences": [AUDIENCE], "certificateAuthority": self.mock.authority}
        mappings = {"username": {"claim": "sub", "prefix": f"{self.name}:"}}
        return {"claimMappings": mappings} | fields | {"issuer": issuer | fields.get("issuer", {})}

    def token(self, algorithm: str = "RS256", kid: str | None = "first", key: Key | None = None, **claims: Any) -> str:
        """A claim whose value is `...` is left out."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "jane", "exp": int(time.time()) + 600} | claims
        parts = [{"alg": algorithm} | ({"kid": kid} if kid else {}), {k: v for k, v in claims.items() if v is not ...}]
        signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{encoded(signature(algorithm, key or self.keys[kid or 'first'], signed.encode()))}"
