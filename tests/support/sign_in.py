"""An OpenID Connect provider on loopback, and a browser that signs in to the hosted console with it."""

import re
import threading
from contextlib import contextmanager
from http.cookies import SimpleCookie
from operator import attrgetter
from urllib.parse import urlsplit

import oidc_provider_mock
import pytest
import requests
from authlib.oauth2 import OAuth2Request
from oidc_provider_mock._app import OpenIDCode
from werkzeug.serving import make_server

CLIENT_ID = "console"


def call(method, url, **options):
    """Sends one request to a server on loopback, past any proxy, and follows no redirect."""
    assert urlsplit(url).hostname == "127.0.0.1"
    with requests.Session() as http:
        http.trust_env = False
        return http.request(method, url, allow_redirects=False, timeout=60, **options)


def adapt_to_authlib(patch):
    """Gives oidc-provider-mock 0.3.4 the server-side names that Authlib 1.10 has changed. The console uses none."""
    for name in ("data", "redirect_uri"):
        patch.setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    methods = {
        "get_client_claims": lambda grant, _: {"iss": grant.get_jwt_config(None)["iss"]},
        "get_client_algorithm": lambda grant, _: grant.get_jwt_config(None)["alg"],
        "resolve_client_private_key": lambda grant, _: grant.get_jwt_config(None)["key"],
    }
    for name, method in methods.items():
        patch.setattr(OpenIDCode, name, method)


@contextmanager
def provider():
    """Yields the provider's issuer."""
    server = make_server("127.0.0.1", 0, oidc_provider_mock.app(require_nonce=True), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            adapt_to_authlib(patch)
            yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()


def verified(email):
    return {"email": email, "email_verified": True}


class Browser:
    """Keeps the console's cookie. `send(method, path, headers, data)` makes one request of the console."""

    def __init__(self, send):
        self.send, self.cookies = send, SimpleCookie()

    def request(self, method, path, data=None):
        cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in self.cookies.items())
        response = self.send(method, path, {"Cookie": cookie}, data)
        self.cookies.load(response.headers.get("Set-Cookie", ""))
        return response

    def get(self, path):
        return self.request("GET", path)

    def hidden_fields(self, path):
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.get(path).text))

    def visit_provider(self, claims, path="/"):
        """Opens a page, signs in at the provider with these claims, and returns the path that it sends back to."""
        asked = self.get(path)
        assert asked.status_code == 302, asked.text
        there = asked.headers["Location"]
        call("PUT", f"http://{urlsplit(there).netloc}/users/u1", json=claims).raise_for_status()
        back = urlsplit(call("POST", there, data={"sub": "u1"}).headers["Location"])
        return f"{back.path}?{back.query}"

    def sign_in(self, claims, path="/"):
        return self.get(self.visit_provider(claims, path))
