"""Sends signed POST requests to DynamoDB through libcurl, with the settings of a botocore client.

libcurl signs, sends and parses in C. botocore's signer and its HTTP stack take several times the CPU.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import pycurl
from botocore import exceptions
from botocore.httpsession import get_cert_path, mask_proxy_url

from bucketload.aws import Aws

# "Expect:" keeps libcurl from asking for leave before it sends a large body.
_HEADERS = ["Content-Type: application/x-amz-json-1.0", "Expect:"]
# A connection that has been idle for longer is not used again. It may have been closed while the function was frozen,
# and a write that then fails on it cannot be told from one that was applied.
IDLE_SECONDS = 20
# For each error of libcurl, this gives what a botocore client raises in the same case.
_ERRORS = {
    pycurl.E_COULDNT_RESOLVE_HOST: exceptions.EndpointConnectionError,
    pycurl.E_COULDNT_CONNECT: exceptions.EndpointConnectionError,
    pycurl.E_COULDNT_RESOLVE_PROXY: exceptions.ProxyConnectionError,
    pycurl.E_OPERATION_TIMEDOUT: exceptions.ReadTimeoutError,
    pycurl.E_SSL_CONNECT_ERROR: exceptions.SSLError,
    pycurl.E_SSL_CACERT_BADFILE: exceptions.SSLError,
    pycurl.E_PEER_FAILED_VERIFICATION: exceptions.SSLError,
    pycurl.E_ABORTED_BY_CALLBACK: exceptions.ConnectionClosedError,
    pycurl.E_GOT_NOTHING: exceptions.ConnectionClosedError,
    pycurl.E_PARTIAL_FILE: exceptions.ConnectionClosedError,
    pycurl.E_RECV_ERROR: exceptions.ConnectionClosedError,
    pycurl.E_SEND_ERROR: exceptions.ConnectionClosedError,
}


class ReplyTooLarge(Exception):
    """A reply was longer than its caller allowed, and was dropped unread."""

    def __init__(self, size: int) -> None:
        super().__init__(f"the reply has {size:,} bytes")
        self.size = size


class Response(NamedTuple):
    """An HTTP reply, before its body is parsed."""

    status: int
    # The headers are keyed by their names in lower case.
    headers: dict[str, str]
    body: bytes


class Connections:
    """A thread-safe pool of connections to DynamoDB. Each stays open for the next request, from whichever thread."""

    def __init__(self, aws: Aws, now: Callable[[], float] = time.time) -> None:
        """`now` is the time of day, because a monotonic clock need not count the time for which Lambda is frozen."""
        self._now = now
        client: Any = aws.dynamodb
        self._url, self._credentials = client.meta.endpoint_url, aws.session.get_credentials()
        # This attribute is private, but it is the only way to get the proxy and the certificates that botocore uses.
        session = client._endpoint.http_session
        self._proxy = session._proxy_config.proxy_url_for(self._url) or ""
        certificates = get_cert_path(session._verify)
        self._options = {
            pycurl.URL: self._url,
            pycurl.AWS_SIGV4: f"aws:amz:{client.meta.region_name}:dynamodb",
            pycurl.USERAGENT: client.meta.config.user_agent,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
            # With both set, libcurl does not look for proxies in the environment by rules of its own.
            pycurl.PROXY: self._proxy,
            pycurl.NOPROXY: "",
            pycurl.CAINFO: certificates,
            pycurl.PROXY_CAINFO: certificates,
            # Otherwise the system's certificates might be trusted too.
            pycurl.CAPATH: None,
            pycurl.PROXY_CAPATH: None,
            pycurl.TIMEOUT_MS: round(client.meta.config.read_timeout * 1000),
            pycurl.NOSIGNAL: True,
        }
        # The connections that are not in use, each with the time when it was last used.
        self._idle: list[tuple[_Connection, float]] = []

    def post(self, target: str, body: bytes, most_bytes: int = 0) -> Response:
        """Sends the request once at most. Raises a `BotoCoreError` if no whole reply comes.

        Raises `ReplyTooLarge` if the reply is longer than `most_bytes`, unless that is 0.
        """
        if self._credentials is None:
            raise exceptions.NoCredentialsError
        credentials = self._credentials.get_frozen_credentials()
        connection = self._take_connection()
        try:
            return connection.post(credentials, target, body, most_bytes)
        except pycurl.error as error:
            if error.args[0] == pycurl.E_FILESIZE_EXCEEDED:
                raise ReplyTooLarge(int(connection.headers().get("content-length", most_bytes))) from None
            kind = _ERRORS.get(int(error.args[0]), exceptions.HTTPClientError)
            if self._proxy and kind is exceptions.EndpointConnectionError:
                kind = exceptions.ProxyConnectionError
            raise kind(endpoint_url=self._url, proxy_url=mask_proxy_url(self._proxy), error=error) from error
        finally:
            self._idle.append((connection, self._now()))

    def _take_connection(self) -> "_Connection":
        """Returns the connection that was used last, or a new one. Those that were idle for too long are closed."""
        while True:
            try:
                connection, idle_since = self._idle.pop()
            except IndexError:
                return _Connection(self._options)
            if self._now() - idle_since <= IDLE_SECONDS:
                return connection
            connection.close()


class _Connection:
    """One libcurl handle, which one thread uses at a time."""

    def __init__(self, options: dict[int, Any]) -> None:
        self._header_lines: list[bytes] = []
        self._body_parts: list[bytes] = []
        self._sent = False
        self._prepared_for: tuple[Any, str, int] | None = None
        self._curl = pycurl.Curl()
        callbacks = {
            pycurl.HEADERFUNCTION: self._header_lines.append,
            pycurl.WRITEFUNCTION: self._body_parts.append,
            pycurl.PREREQFUNCTION: self._only_once,
        }
        for option, value in (options | callbacks).items():
            self._curl.setopt(option, value)

    def post(self, credentials: Any, target: str, body: bytes, most_bytes: int) -> Response:
        curl = self._curl
        if self._prepared_for != (credentials, target, most_bytes):
            token = [f"X-Amz-Security-Token: {credentials.token}"] if credentials.token else []
            curl.setopt(pycurl.HTTPHEADER, [*_HEADERS, f"X-Amz-Target: {target}", *token])
            curl.setopt(pycurl.USERNAME, credentials.access_key)
            curl.setopt(pycurl.PASSWORD, credentials.secret_key)
            curl.setopt(pycurl.MAXFILESIZE_LARGE, most_bytes)
            self._prepared_for = credentials, target, most_bytes
        self._header_lines.clear()
        self._body_parts.clear()
        self._sent = False
        curl.setopt(pycurl.POSTFIELDS, body)
        curl.perform()
        content = b"".join(self._body_parts)
        # An idle connection must not hold on to a large reply.
        self._body_parts.clear()
        return Response(curl.getinfo(pycurl.RESPONSE_CODE), self.headers(), content)

    def close(self) -> None:
        self._curl.close()

    def headers(self) -> dict[str, str]:
        """Returns the headers of the latest reply, by their names in lower case."""
        lines = (line.decode("latin-1").partition(":") for line in self._header_lines)
        return {name.lower(): value.strip() for name, colon, value in lines if colon}

    def _only_once(self, *_: object) -> int:
        """Stops libcurl from sending again when a used connection closes without a reply: the write may be applied."""
        sent, self._sent = self._sent, True
        return int(pycurl.PREREQFUNC_ABORT if sent else pycurl.PREREQFUNC_OK)
