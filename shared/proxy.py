"""Which proxy, if any, stands between us and an address."""

import ipaddress
import urllib.request
from urllib.parse import urlsplit

from shared.errors import SetupError
from shared.settings import Settings


def proxy_for(url: str, settings: Settings) -> str | None:
    address = urlsplit(url)
    if not settings.proxy or _is_local(address.hostname or ""):
        return None
    exempt = {"no": settings.no_proxy}
    if urllib.request.proxy_bypass_environment(address.netloc, exempt):  # type: ignore[attr-defined]
        return None
    proxy = settings.proxy if "://" in settings.proxy else f"http://{settings.proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise SetupError(
            "HTTPS_PROXY must be an http:// proxy, since discord.py cannot use SOCKS. "
            "Most proxy programs offer an HTTP port too."
        )
    return proxy


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
