"""The one way that ptebench opens a web address."""

import ssl
from urllib.request import BaseHandler, HTTPSHandler, OpenerDirector, build_opener


def opener(*handlers: BaseHandler) -> OpenerDirector:
    """Trusts what the operating system trusts: python.org's Python for macOS has no roots of its own."""
    import truststore  # late, since Device Farm's host has only the standard library

    return build_opener(HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)), *handlers)
