"""Which certificate authorities are trusted, and what to do when a certificate is refused."""

import os
import ssl

from meshtui.network.errors import NetworkError, causes

_OTHER_VARIABLES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_OUT_OF_DATE = (9, 10)
_OTHER_NAME = (62, 64)
"""OpenSSL's codes for these faults. Windows and macOS have their own, and get the advice about authorities."""


def trusted_authorities() -> ssl.SSLContext:
    """The system's, unless SSL_CERT_FILE or SSL_CERT_DIR names others. Reads the disk, and raises NetworkError."""
    import httpx2

    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file and not any(map(os.path.isdir, folder.split(os.pathsep))):
        raise NetworkError(f"SSL_CERT_DIR names {folder}, which is not a folder", "Correct it, or unset it.")
    try:
        return ssl.create_default_context(cafile=file, capath=folder or None) if file else httpx2.create_ssl_context()
    except OSError as error:
        fault = (
            "holds no certificate as PEM" if isinstance(error, ssl.SSLError) else f"cannot be read: {error.strerror}"
        )
        advice = "Set it to a PEM file of certificate authorities, or unset it to use the system's."
        raise NetworkError(f"SSL_CERT_FILE names {file}, which {fault}", advice) from None


def tls_failure(error: BaseException, route: str = "") -> NetworkError | None:
    """The explanation, if TLS is what failed. `route` says how the connection went, where that was not directly."""
    cause = next((cause for cause in causes(error) if isinstance(cause, ssl.SSLError)), None)
    if isinstance(cause, ssl.SSLCertVerificationError):
        detail = (getattr(cause, "verify_message", None) or str(cause)).rstrip(".")
        advice = _advice(getattr(cause, "verify_code", None))
        return NetworkError(f"the certificate{route} is not trusted (CERTIFICATE_VERIFY_FAILED: {detail})", advice)
    if reason := getattr(cause, "reason", None):
        advice = "Check that this port speaks TLS, and that it asks for no client certificate."
        return NetworkError(f"TLS{route} failed ({reason})", advice)
    return None


def _advice(code: int | None) -> str:
    if code in _OUT_OF_DATE:
        return "Have it renewed, or check this machine's clock."
    if code in _OTHER_NAME:
        return "Use the name that the certificate was issued for."
    own = {name: path for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if (path := os.environ.get(name))}
    if own:
        places = " and ".join(f"{name} ({path})" for name, path in own.items())
        advice = f"Only the authorities in {places} are trusted. If a private one signed it, add that one there."
    else:
        advice = (
            "If a private authority signed it, add that to the system's certificates, "
            "or set SSL_CERT_FILE to a PEM file that holds it and any others that you need."
        )
    for name in _OTHER_VARIABLES:
        if (path := os.environ.get(name)) and path not in own.values():
            return f"{advice}\n  meshtui does not read {name}. To trust that file, set SSL_CERT_FILE={path}"
    return advice
