"""Serves the console to the operator who started it, on 127.0.0.1."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask, abort, redirect, request, session
from waitress import wasyncore
from waitress.server import create_server
from werkzeug import Response

from bucketload.client import Stack, UsageError
from bucketload.console import links
from bucketload.console.access import Visitor
from bucketload.console.app import create_app

HOST = "127.0.0.1"
HOST_NAMES = (HOST, "localhost")
OPERATOR = Visitor(name=None, may_decide=True)


class TokenAccess:
    """Admits the first browser that brings the token, and knows that browser by a cookie from then on."""

    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self._port = port
        # The first request with the right token takes this lock, and never gives it back.
        self._token_used = threading.Lock()

    def install(self, app: Flask) -> None:
        app.secret_key = secrets.token_bytes(32)
        # A browser shares a host's cookies among all ports, so each console needs a name of its own.
        app.config["SESSION_COOKIE_NAME"] = f"bucketload-{self._port}"
        app.before_request(_refuse_other_hosts)

    def admit(self) -> Visitor | Response:
        token = request.args.get("token") if request.method == "GET" else None
        if token and secrets.compare_digest(token.encode(), self.token.encode()) and self._token_used.acquire(False):
            session["operator"] = True
        if not session.get("operator"):
            abort(
                403,
                "Open the address that the command printed. It works once, in one browser. "
                "If it has been used, run `bucketload console` for a new one.",
            )
        return redirect(links.overview()) if token else OPERATOR


def _refuse_other_hosts() -> None:
    """Stops a web site that has pointed its own name at 127.0.0.1. Any port is allowed, for the sake of SSH tunnels."""
    if request.headers.get("Host", "").partition(":")[0] not in HOST_NAMES:
        abort(400, f"This console answers only at {' and '.join(HOST_NAMES)}.")


@contextmanager
def serving(stack: Stack, port: int = 0) -> Iterator[str]:
    """Serves the console until the block ends, and yields the address that signs in. Port 0 takes a free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}. Choose another with --port") from None
    # Waitress warns whenever a request has to wait for a thread, which a page with several files can cause.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with listener:
        port = listener.getsockname()[1]
        access = TokenAccess(port)
        connections: dict[int, Any] = {}
        server: Any = create_server(create_app(stack, access), map=connections, sockets=[listener])
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield f"http://{HOST}:{port}{links.overview(token=access.token)}"
        finally:
            server.task_dispatcher.shutdown()
            # Only the server's own thread may close the connections. It ends when there are none.
            server.trigger.pull_trigger(lambda: wasyncore.close_all(connections))
            thread.join()
