"""What libcurl has to do as botocore does: certificates, proxies, credentials, timeouts, and no tries of its own."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import boto3
import pytest
from botocore import exceptions
from botocore.config import Config
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bucketload.aws import Aws
from bucketload.table.requests.connections import Connections, ReplyTooLarge
from tests.support.proxy import Proxy, Reply

OK = Reply(200, b"{}")


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def server():
    with Proxy() as proxy:
        proxy.calls = []
        proxy.rule = lambda call: proxy.calls.append(call) or OK
        yield proxy


def post(connections, body=b"{}"):
    return connections.post("DynamoDB_20120810.PutItem", body)


def to(endpoint):
    return Connections(Aws(endpoint=endpoint))


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@contextmanager
def with_tls(folder, address):
    """A server whose certificate is for that address, and the file that holds the certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
    pem, file = serialization.Encoding.PEM, folder / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    context, proxy = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Proxy()
    context.load_cert_chain(file)
    proxy._server.socket = context.wrap_socket(proxy._server.socket, server_side=True)
    proxy.rule = lambda _: OK
    with proxy:
        yield proxy.endpoint.replace("http:", "https:"), str(file)


def test_a_certificate_is_trusted_only_if_botocores_bundle_has_it(tmp_path, monkeypatch):
    with with_tls(tmp_path, "127.0.0.1") as (endpoint, bundle):
        with pytest.raises(exceptions.SSLError):
            post(to(endpoint))
        monkeypatch.setenv("AWS_CA_BUNDLE", bundle)
        assert post(to(endpoint)).status == 200


def test_a_trusted_certificate_for_another_host_is_refused(tmp_path, monkeypatch):
    with with_tls(tmp_path, "127.0.0.2") as (endpoint, bundle):
        monkeypatch.setenv("AWS_CA_BUNDLE", bundle)
        with pytest.raises(exceptions.SSLError):
            post(to(endpoint))


def test_a_request_goes_through_the_proxy_that_botocore_would_use(server, closed_port, monkeypatch):
    # libcurl by itself ignores this variable in capitals.
    monkeypatch.setenv("HTTP_PROXY", server.endpoint.replace("//", "//me:p%40ss@"))
    post(to(closed_port))
    Aws(endpoint=closed_port).dynamodb.list_tables()
    ours, theirs = ((call.path, call.headers["proxy-authorization"]) for call in server.calls)
    assert ours == theirs


@pytest.mark.parametrize("variables", [("all_proxy",), ("http_proxy", "no_proxy")])
def test_a_request_goes_round_a_proxy_that_botocore_would_not_use(server, closed_port, monkeypatch, variables):
    for name, value in zip(variables, (closed_port, "127.0.0.1"), strict=False):
        monkeypatch.setenv(name, value)
    assert post(to(server.endpoint)).status == 200


def test_a_proxy_that_is_down_is_named_without_its_password(server, closed_port, monkeypatch):
    monkeypatch.setenv("http_proxy", closed_port.replace("//", "//me:hidden@"))
    with pytest.raises(exceptions.ProxyConnectionError, match=closed_port.rpartition(":")[2]) as raised:
        post(to(server.endpoint))
    assert "hidden" not in f"{raised.value} {raised.value.__cause__}"


def test_an_endpoint_that_is_down_is_named(closed_port):
    with pytest.raises(exceptions.EndpointConnectionError, match=closed_port):
        post(to(closed_port))


def test_each_request_is_signed_with_the_credentials_of_its_moment(server):
    session = boto3.Session("first", "secret", "token")
    connections = Connections(Aws(session, server.endpoint))
    post(connections)
    credentials = session.get_credentials()
    credentials.access_key, credentials.token = "second", None
    post(connections)
    seen = [(call.headers["authorization"], call.headers.get("x-amz-security-token")) for call in server.calls]
    assert [(signature.split("=")[1].split("/")[0], token) for signature, token in seen] == [
        ("first", "token"),
        ("second", None),
    ]


def test_a_request_whose_reply_is_lost_on_a_used_connection_is_not_sent_again(server):
    connections, answering = to(server.endpoint), server.rule
    post(connections)
    server.rule = lambda call: server.calls.append(call)
    with pytest.raises(exceptions.ConnectionClosedError):
        post(connections)
    assert len(server.calls) == 2
    server.rule = answering
    assert post(connections).status == 200


def test_a_reply_that_does_not_come_ends_at_the_clients_timeout(server):
    aws, released = Aws(), threading.Event()
    aws.dynamodb = aws.session.client("dynamodb", endpoint_url=server.endpoint, config=Config(read_timeout=0.05))
    server.rule = lambda _: released.wait(30) and OK
    with pytest.raises(exceptions.ReadTimeoutError):
        post(Connections(aws))
    released.set()


def test_one_connection_serves_requests_from_one_thread_after_another(server):
    connections, serving_threads = to(server.endpoint), set()
    server.rule = lambda _: serving_threads.add(threading.current_thread()) or OK
    for _ in range(3):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(post, connections).result()
    assert len(serving_threads) == 1


def test_threads_get_their_own_replies_whatever_their_size(server):
    connections, bodies = to(server.endpoint), [b"%d" % number * 3**number for number in range(14)]
    server.rule = lambda call: Reply(200, call.body)
    with ThreadPoolExecutor(8) as threads:
        assert [reply.body for reply in threads.map(lambda body: post(connections, body), bodies)] == bodies


def test_a_connection_is_not_used_again_after_twenty_idle_seconds(server):
    """The server has a thread for each connection."""
    threads, times = [], [0]
    server.rule = lambda _: threads.append(threading.current_thread()) or OK
    connections = Connections(Aws(endpoint=server.endpoint), now=lambda: times[-1])
    for moment in (0, 19, 38, 59, 60):
        times.append(moment)
        post(connections)
    assert [threads.index(thread) for thread in threads] == [0, 0, 0, 3, 3]


def test_a_reply_over_the_callers_limit_is_dropped_and_the_next_request_has_no_limit(server):
    server.rule = lambda _: Reply(200, b"x" * 5000)
    connections = to(server.endpoint)
    with pytest.raises(ReplyTooLarge) as raised:
        connections.post("DynamoDB_20120810.BatchGetItem", b"{}", 4999)
    assert raised.value.size == 5000
    assert len(connections.post("DynamoDB_20120810.BatchGetItem", b"{}").body) == 5000
