"""Making chains of certificates with OpenSSL."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

AUTHORITY = "basicConstraints=critical,CA:TRUE"
OIDS = "oid_section=oids\n[oids]\nkubernetesUid=1.3.6.1.4.1.57683.2"
KEYS = {
    "ed25519": "-algorithm ed25519",
    "ed448": "-algorithm ed448",
    "rsa-pss": "-algorithm rsa-pss",
    **{f"rsa{bits}": f"-algorithm rsa -pkeyopt bits:{bits}" for bits in (768, 1024, 2048, 2049, 4096)},
    # More primes make a large key quickly.
    **{f"rsa{bits}": f"-algorithm rsa -pkeyopt bits:{bits} -pkeyopt primes:5" for bits in (8192, 8200)},
    **{curve: f"-algorithm ec -pkeyopt group:{curve}" for curve in ("P-256", "P-384", "P-521", "secp256k1")},
}


@dataclass(frozen=True)
class Spec:
    """One certificate. `flags` are for `openssl req`, and so say how its issuer signs it."""

    extensions: str = ""
    key: str = "P-256"
    flags: str = ""
    subject: str = ""
    string_mask: str = "utf8only"


def authority(extensions: str = "", key: str = "P-256", flags: str = "", subject: str = "") -> Spec:
    return Spec(f"{AUTHORITY}\n{extensions}", key, flags, subject)


class Workshop:
    """Keeps one key of each type for each place in a chain."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.count = folder, 0

    def key(self, kind: str, place: int) -> Path:
        path = self.folder / f"{kind}-{place}.key"
        if not path.exists():
            openssl("genpkey", *KEYS[kind].split(), "-out", path)
        return path

    def chain(self, specs: list[Spec]) -> tuple[list[str], Path]:
        """Each certificate as PEM, from the root down to the client, and the client's key."""
        certificates: list[str] = []
        issuer: list[str | Path] = []
        for place, spec in enumerate(specs):
            self.count += 1
            config, file = (self.folder / f"{self.count}.{suffix}" for suffix in ("cnf", "crt"))
            section = "x509_extensions=own" if spec.extensions else ""
            config.write_text(f"{OIDS}\n[req]\nstring_mask={spec.string_mask}\n{section}\n[own]\n{spec.extensions}\n")
            subject = spec.subject or ("/O=devs/CN=jane" if place == len(specs) - 1 else f"/CN=ca-{self.count}")
            key = self.key(spec.key, place)
            own: list[str | Path] = ["-config", config, "-key", key, "-subj", subject, "-out", file]
            openssl("req", "-x509", "-utf8", *own, *issuer, *spec.flags.split())
            certificates.append(file.read_text())
            issuer = ["-CA", file, "-CAkey", key]
        return certificates, key


def openssl(*arguments: str | Path) -> None:
    done = subprocess.run(["openssl", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{done.args}: {done.stderr}")
