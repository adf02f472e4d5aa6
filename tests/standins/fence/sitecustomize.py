"""On the PYTHONPATH of every process that the tests start: no name but loopback resolves."""

import socket
import sys

_resolve = socket.getaddrinfo


def _loopback_only(host, port, family=0, type=0, proto=0, flags=0):
    name = host.decode() if isinstance(host, bytes) else host
    if name in (None, "", "localhost", "::1") or name.startswith("127."):
        return _resolve(host, port, family, type, proto, flags)
    # The real function raises this event first, and audit hooks must still see it.
    sys.audit("socket.getaddrinfo", host, port, family, type, proto)
    raise socket.gaierror(socket.EAI_NONAME, f"the tests reach only loopback, not {name}")


socket.getaddrinfo = _loopback_only
