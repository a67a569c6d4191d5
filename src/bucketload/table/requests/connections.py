"""Signed POST requests to DynamoDB through libcurl, with the settings of a botocore client.

libcurl signs, sends and parses in C. botocore's signer and its HTTP stack take several times the CPU.
"""

from typing import Any, NamedTuple

import pycurl
from botocore import exceptions
from botocore.httpsession import get_cert_path, mask_proxy_url

from bucketload.aws import Aws

# "Expect:" keeps libcurl from asking for leave before it sends a large body.
_HEADERS = ["Content-Type: application/x-amz-json-1.0", "Expect:"]
# What a botocore client raises in the same cases.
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


class Response(NamedTuple):
    status: int
    # By their names in lower case.
    headers: dict[str, str]
    body: bytes


class Connections:
    """It is thread-safe. A connection stays open for the next request, from whichever thread that comes."""

    def __init__(self, aws: Aws) -> None:
        client: Any = aws.dynamodb
        self._url, self._credentials = client.meta.endpoint_url, aws.session.get_credentials()
        # Private, but the one way to have the proxy and the certificates that botocore has found in its settings.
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
        self._idle: list[_Connection] = []

    def post(self, target: str, body: bytes) -> Response:
        """Sends the request once at most. Raises a `BotoCoreError` if no whole reply comes."""
        if self._credentials is None:
            raise exceptions.NoCredentialsError
        credentials = self._credentials.get_frozen_credentials()
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = _Connection(self._options)
        try:
            return connection.post(credentials, target, body)
        except pycurl.error as error:
            kind = _ERRORS.get(int(error.args[0]), exceptions.HTTPClientError)
            if self._proxy and kind is exceptions.EndpointConnectionError:
                kind = exceptions.ProxyConnectionError
            raise kind(endpoint_url=self._url, proxy_url=mask_proxy_url(self._proxy), error=error) from error
        finally:
            self._idle.append(connection)


class _Connection:
    def __init__(self, options: dict[int, Any]) -> None:
        self._header_lines: list[bytes] = []
        self._body_parts: list[bytes] = []
        self._sent = False
        self._prepared_for: tuple[Any, str] | None = None
        self._curl = pycurl.Curl()
        callbacks = {
            pycurl.HEADERFUNCTION: self._header_lines.append,
            pycurl.WRITEFUNCTION: self._body_parts.append,
            pycurl.PREREQFUNCTION: self._only_once,
        }
        for option, value in (options | callbacks).items():
            self._curl.setopt(option, value)

    def post(self, credentials: Any, target: str, body: bytes) -> Response:
        curl = self._curl
        if self._prepared_for != (credentials, target):
            token = [f"X-Amz-Security-Token: {credentials.token}"] if credentials.token else []
            curl.setopt(pycurl.HTTPHEADER, [*_HEADERS, f"X-Amz-Target: {target}", *token])
            curl.setopt(pycurl.USERNAME, credentials.access_key)
            curl.setopt(pycurl.PASSWORD, credentials.secret_key)
            self._prepared_for = credentials, target
        self._header_lines.clear()
        self._body_parts.clear()
        self._sent = False
        curl.setopt(pycurl.POSTFIELDS, body)
        curl.perform()
        lines = (line.decode("latin-1").partition(":") for line in self._header_lines)
        headers = {name.lower(): value.strip() for name, colon, value in lines if colon}
        return Response(curl.getinfo(pycurl.RESPONSE_CODE), headers, b"".join(self._body_parts))

    def _only_once(self, *_: object) -> int:
        """libcurl would send again if a used connection closed without a reply. The write may have been applied."""
        sent, self._sent = self._sent, True
        return int(pycurl.PREREQFUNC_ABORT if sent else pycurl.PREREQFUNC_OK)
