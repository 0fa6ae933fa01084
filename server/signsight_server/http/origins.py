"""Keeps other sites' pages from using this server through a visitor's browser."""

import ipaddress
import re

from aiohttp import web

from signsight_server.settings import Settings


def check_host(request: web.BaseRequest, settings: Settings) -> None:
    """A site can point its own name at this address ("DNS rebinding") and so pass for our page.

    It would still have no token, and could not pass TLS's check of the name.
    """
    if settings.tokens or settings.tls_cert:
        return
    name = re.sub(r":\d*$", "", request.headers.get("Host", "localhost")).lower()
    if name not in ("localhost", *map(str.lower, (settings.host, *settings.http_names))):
        try:
            ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
        except ValueError:
            raise web.HTTPForbidden(
                text="with no tokens or TLS, this server answers only to its address, "
                "to localhost, and to names given as --http-name"
            ) from None


def check_origin(request: web.BaseRequest) -> None:
    """Browsers say where a request comes from. Other programs send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_ours = site in ("same-origin", "none")
    elif origin := request.headers.get("Origin"):
        is_ours = origin.partition("://")[2] == request.headers.get("Host")
    else:
        is_ours = True
    if not is_ours:
        raise web.HTTPForbidden(text="other sites' pages may not use this server")
