"""DynamoDB's write calls, without botocore's walk through the model of each request and reply.

That walk takes most of a write's CPU, and our items are already in wire form. The endpoint, the credentials, the
signature and the connections are still botocore's. Nothing is retried here: the writer has to see each throttle.
"""

import os
import socket
from base64 import b64encode
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import orjson
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSPreparedRequest
from botocore.exceptions import ClientError, NoCredentialsError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from bucketload.aws import CONNECTIONS, DYNAMODB_SECONDS, Aws

CONTENT_TYPE = "application/x-amz-json-1.0"


class Wire:
    def __init__(self, aws: Aws) -> None:
        meta = aws.dynamodb.meta
        self._url, self._region = meta.endpoint_url, meta.region_name
        self._host = urlsplit(self._url).netloc
        self._credentials = aws.session.get_credentials()
        self._http = URLLib3Session(
            verify=os.environ.get("AWS_CA_BUNDLE", True),  # type: ignore[arg-type]
            proxies=get_environ_proxies(self._url),
            timeout=DYNAMODB_SECONDS,
            max_pool_connections=CONNECTIONS,
            # As botocore's clients set it. Without it, each small request waits 40 ms for an acknowledgement.
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],  # type: ignore[list-item]
        )

    def call(self, operation: str, request: Mapping[str, Any]) -> dict[str, Any]:
        """Raises what a botocore client would. In the reply, binary values are still base64."""
        if self._credentials is None:
            raise NoCredentialsError
        body = orjson.dumps(request, _base64)
        headers = {"Host": self._host, "Content-Type": CONTENT_TYPE, "X-Amz-Target": f"DynamoDB_20120810.{operation}"}
        # All that the signer looks at. An AWSRequest would prepare itself twice, and keep its headers as an email's.
        signed: Any = SimpleNamespace(method="POST", url=self._url, params={}, headers=headers, body=body, context={})
        SigV4Auth(self._credentials.get_frozen_credentials(), "dynamodb", self._region).add_auth(signed)
        reply = self._http.send(AWSPreparedRequest("POST", self._url, headers, body, False))  # type: ignore[arg-type]
        try:
            content: dict[str, Any] = orjson.loads(reply.content)
            status = reply.status_code
        except orjson.JSONDecodeError:
            # Something between here and DynamoDB has answered.
            content, status = {}, max(reply.status_code, 500)
        if status == 200:
            return content
        error = {"Code": content.get("__type", str(status)).rpartition("#")[2], "Message": _message(content)}
        response: Any = content | {"Error": error, "ResponseMetadata": {"HTTPStatusCode": status}}
        raise ClientError(response, operation)


def _base64(value: bytes) -> str:
    return b64encode(value).decode()


def _message(content: Mapping[str, Any]) -> str:
    return str(content.get("message") or content.get("Message") or "")
