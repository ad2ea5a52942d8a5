"""A throwaway TLS key, so that only a run's own processes can connect to its scheduler and workers."""

import datetime
from typing import Any

import dask
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from distributed.security import Security


def dask_config_decides(protocol: str | None = None) -> bool:
    """Tell whether the protocol is one that our key does not suit, or TLS with the keys of Dask's own config."""
    scheme = dask.config.get("distributed.comm.default-scheme")
    if protocol:
        scheme = protocol.removesuffix("://")
    elif dask.config.get("distributed.comm.require-encryption"):
        scheme = "tls"
    elif scheme == "tcp":  # nobody chose it
        return False
    return scheme != "tls" or bool(dask.config.get("distributed.comm.tls.scheduler.cert"))


def new_key() -> str:
    """Return a private key and its certificate as PEM.

    Unlike that of ``Security.temporary``, the certificate is valid on a node whose clock is behind.
    """
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "simstudy")])
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (private + certificate.public_bytes(pem)).decode()


def security_of(key: str, kind: type[Security] = Security) -> Security:
    """Trust whoever has the key, given as PEM or as a path, and nobody else."""
    fields: dict[str, Any] = {
        f"tls_{role}_{part}": key for role in ("client", "scheduler", "worker") for part in ("cert", "key")
    }
    return kind(require_encryption=True, tls_ca_file=key, **fields)
