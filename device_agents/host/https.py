"""The one way that ptebench opens a web address."""

import base64
import ssl
import string
from urllib.parse import quote, unquote, urlsplit
from urllib.request import BaseHandler, HTTPSHandler, OpenerDirector, Request, build_opener


def opener(*handlers: BaseHandler) -> OpenerDirector:
    """Trusts what the operating system trusts: python.org's Python for macOS has no roots of its own."""
    import truststore  # late, since Device Farm's host has only the standard library

    return build_opener(HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)), *handlers)


def request(url: str, user_agent: str) -> Request:
    """A name and password in the address go to that server alone, and not where it redirects."""
    parts = urlsplit(url)
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    made = Request(quote(address, safe=string.punctuation), headers={"User-Agent": user_agent})
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        made.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login).decode()}")
    return made
