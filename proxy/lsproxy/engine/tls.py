"""The server's side of TLS, with no I/O of its own.

It runs inside a connection that began as plain HTTP, and costs less than the event loop's.
"""

import contextlib
import ssl


class Tls:
    def __init__(self, context: ssl.SSLContext):
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self.established = False

    def decrypt(self, data: bytes) -> bytes:
        """May leave handshake messages in `pending`. Raises `ssl.SSLError`."""
        self._incoming.write(data)
        plain = []
        try:
            if not self.established:
                self._session.do_handshake()
                self.established = True
            # A read has room for a whole record, so none is left half read.
            while self._incoming.pending and (record := self._session.read(1 << 14)):
                plain.append(record)
        except (ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            pass
        return b"".join(plain)

    def encrypt(self, data: bytes) -> bytes:
        self._session.write(data)
        return self._outgoing.read()

    def pending(self) -> bytes:
        return self._outgoing.read()

    def goodbye(self) -> bytes:
        with contextlib.suppress(ssl.SSLError):
            self._session.unwrap()
        return self._outgoing.read()
