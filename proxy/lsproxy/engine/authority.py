"""The user's own certificate authority, and the certificates that it signs for each host.

Both are kept on disk, as `cryptography` takes longer to import than the rest of the engine.
"""

import datetime
import hashlib
import ipaddress
import os
import ssl
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsproxy.errors import LsproxyError

if TYPE_CHECKING:
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey


_LEAF_DAYS = 365
_MOST_CONTEXTS = 256


class Authority:
    def __init__(self, home: Path):
        self._home = home
        self._contexts: dict[str, ssl.SSLContext] = {}

    @cached_property
    def certificate(self) -> bytes:
        """As PEM, without the key."""
        pem = self._own_pem()
        return pem[pem.index(b"-----BEGIN CERTIFICATE") :]

    def context(self, host: str) -> ssl.SSLContext:
        if host not in self._contexts:
            if len(self._contexts) >= _MOST_CONTEXTS:
                self._contexts.clear()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._leaf(host))
            context.set_alpn_protocols(["http/1.1"])
            context.set_ecdh_curve("prime256v1")  # a third of the default handshake's time
            context.num_tickets = 0  # Python's clients never resume a session
            self._contexts[host] = context
        return self._contexts[host]

    def _own_pem(self) -> bytes:
        path = self._home / "authority.pem"
        if not path.exists():
            _write_private(path, _issue("lsproxy", None), replace=False)
        pem = path.read_bytes()
        if b"PRIVATE KEY-----" not in pem or b"-----END CERTIFICATE" not in pem:
            raise LsproxyError(f"{path} is damaged. Delete {self._home}: it will be made again.")
        return pem

    def _leaf(self, host: str) -> Path:
        name = hashlib.sha256(self.certificate + host.encode()).hexdigest()[:24]
        path = self._home / "hosts" / f"{name}.pem"
        if not path.exists() or abs(time.time() - path.stat().st_mtime) > _LEAF_DAYS / 2 * 86400:
            _write_private(path, _issue(host, self._own_pem()), replace=True)
        return path


def _write_private(path: Path, data: bytes, *, replace: bool) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent)
    with open(handle, "wb") as file:
        file.write(data)
    if replace:
        return os.replace(draft, path)
    try:
        os.link(draft, path)
    except FileExistsError:
        pass  # another engine was first, and its clients may trust that one already
    finally:
        os.unlink(draft)


def _issue(name: str, issuer_pem: bytes | None) -> bytes:
    """A new key and its certificate: the authority's own if there is no issuer."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = signer = ec.generate_private_key(ec.SECP256R1())
    serial, now = x509.random_serial_number(), datetime.datetime.now(datetime.UTC)
    common = name[:64] if issuer_pem else f"{name} {serial:x}"[:24]
    subject = issuer = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])
    builder = x509.CertificateBuilder().subject_name(subject).public_key(key.public_key())
    if issuer_pem:
        signer, issuer = _signer(issuer_pem)
        builder = builder.add_extension(x509.SubjectAlternativeName([_host_name(name)]), False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), False)
    is_authority = issuer_pem is None
    usage = x509.KeyUsage(
        True, False, False, False, False, is_authority, is_authority, False, False
    )
    certificate = (
        builder.issuer_name(issuer)
        .serial_number(serial)
        .not_valid_before(now - datetime.timedelta(days=2))
        .not_valid_after(now + datetime.timedelta(days=30 * 365 if is_authority else _LEAF_DAYS))
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
        .add_extension(usage, True)
        # Python 3.13 refuses a certificate without these two.
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)


def _signer(pem: bytes) -> "tuple[EllipticCurvePrivateKey, x509.Name]":
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = serialization.load_pem_private_key(pem, None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key, x509.load_pem_x509_certificate(pem).subject


def _host_name(host: str) -> "x509.GeneralName":
    from cryptography import x509

    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
