"""How a request reaches its server: through which proxy, and trusting which certificates."""

import functools
import ipaddress
import os
import ssl
import urllib.request
from urllib.parse import urlsplit

import httpx2

from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json

#: The errors after which the server has certainly not seen the request.
UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_LOCAL_DOMAINS = (".localhost", ".local", ".lan", ".home.arpa", ".docker.internal")


def client_options(url: str) -> Json:
    """Return the options for an HTTP client that talks only to `url`. Raises InputError."""
    proxy = proxy_for(url)
    trusted = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    is_encrypted = urlsplit(url).scheme == "https"
    tls = _tls_context(*trusted) if is_encrypted else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A redirect would take the request, and some forms of the key, to another address.
    return {"proxy": proxy, "verify": tls, "trust_env": False, "follow_redirects": False}


def proxy_for(url: str) -> str | None:
    """Return the user's proxy for `url`. A server on this machine or its network gets none."""
    address, proxies = urlsplit(url), urllib.request.getproxies()
    kind = address.scheme if address.scheme in proxies else "all"
    if kind not in proxies or _is_local(address.hostname or ""):
        return None
    if urllib.request.proxy_bypass(address.netloc.rpartition("@")[2]):
        return None
    proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    try:
        httpx2.Proxy(proxy)
    except (ValueError, httpx2.InvalidURL):
        # The value is not shown, since it may hold a password.
        raise InputError(
            f"{kind.upper()}_PROXY is not an http, https, socks5 or socks5h URL. Correct it, or "
            f"add {address.hostname} to NO_PROXY."
        ) from None
    return proxy


def describe_failure(error: BaseException, url: str) -> str:
    """Return why `url` could not be reached, with the setting to look at if there is one."""
    cause = str(error).rstrip(".") or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return f"{cause}. To trust your own authority, name its certificate in SSL_CERT_FILE."
    if proxy := proxy_for(url):
        return f"{cause}, through the proxy {httpx2.URL(proxy).netloc.decode()}."
    return f"{cause}."


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." not in name or name.endswith(_LOCAL_DOMAINS)


@functools.cache
def _tls_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Return a shared TLS context. Loading certificates takes longer than starting a run."""
    if folder and not file and not any(map(os.path.isdir, folder.split(os.pathsep))):
        raise InputError(f"SSL_CERT_DIR names {folder}, which is no folder. Correct or unset it.")
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        fault = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"SSL_CERT_FILE names {file}: {fault}. Correct or unset it.") from None
