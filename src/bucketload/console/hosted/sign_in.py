"""Lets people into the console through an OpenID Connect provider. Authlib speaks the protocol."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn
from urllib.parse import quote

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import Flask, abort, current_app, redirect, render_template, request, session
from requests import RequestException
from werkzeug import Response

from bucketload.console.access import Visitor
from bucketload.console.hosted.people import Permissions, Person

SESSION_SECONDS = 8 * 3600
PROVIDER_SECONDS = 5
# The provider's clock may be this far from ours.
LEEWAY_SECONDS = 60
# The address to return to is kept in the session's cookie, which has to stay under 4 KB.
LONGEST_RETURN_ADDRESS = 1000
CALLBACK_PATH = "/signed-in"


@dataclass(frozen=True)
class Provider:
    """An OpenID Connect provider, and the console's registration with it."""

    issuer: str
    client_id: str
    client_secret: str = field(repr=False)


@dataclass
class SignIn:
    """The `Access` of the console in the stack.

    `url` is the console's own address. Every redirect is built on it, and none on what a request says of its host.
    """

    url: str
    provider: Provider
    permissions: Permissions
    session_key: str = field(repr=False)
    clock: Callable[[], float] = time.time

    def install(self, app: Flask) -> None:
        # A name means something only at its provider, so a change of provider has to end every session.
        app.secret_key = f"{self.session_key} {self.provider.issuer} {self.provider.client_id}"
        app.config.update(
            # The prefix keeps other APIs under amazonaws.com from setting this cookie.
            SESSION_COOKIE_NAME="__Host-session",
            SESSION_COOKIE_SECURE=True,
            PERMANENT_SESSION_LIFETIME=SESSION_SECONDS,
            CAN_SIGN_OUT=True,
        )
        app.add_url_rule(CALLBACK_PATH, "signed_in", self._finish_signing_in)
        app.add_url_rule("/sign-out", "sign_out", self._sign_out, methods=["POST"])
        app.add_url_rule("/signed-out", "signed_out", lambda: render_template("signed_out.html"))
        app.register_error_handler(RequestException, _provider_is_down)
        app.after_request(_with_https_only)

    def admit(self) -> Visitor | Response | None:
        if request.endpoint in ("signed_in", "sign_out", "signed_out"):
            return None
        # Flask's own limit starts anew whenever the session changes, so the session holds its end.
        if session.get("until", 0) > self.clock():
            return self._visitor(Person(*session["person"]))
        if request.method not in ("GET", "HEAD"):
            abort(401, "You are no longer signed in, so nothing was changed. Open the page again to sign in.")
        return self._start_signing_in()

    @cached_property
    def _client(self) -> Any:
        return OAuth(current_app).register(
            "provider",
            client_id=self.provider.client_id,
            client_secret=self.provider.client_secret,
            server_metadata_url=f"{self.provider.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "default_timeout": PROVIDER_SECONDS},
        )

    def _start_signing_in(self) -> Response:
        session.pop("person", None)
        session.pop("until", None)
        wanted = quote(request.path)
        if request.query_string:
            wanted += "?" + quote(request.query_string, safe="%&=+")
        session["return_to"] = wanted if len(wanted) <= LONGEST_RETURN_ADDRESS else "/"
        # Some providers send groups only for this scope, and others refuse a scope that they do not know.
        has_groups = "groups" in self._client.load_server_metadata().get("scopes_supported", ())
        scope = "openid email groups" if has_groups else "openid email"
        response: Response = self._client.authorize_redirect(self.url + CALLBACK_PATH, scope=scope)
        return response

    def _finish_signing_in(self) -> Response:
        try:
            person = self.permissions.person(self._claims())
        except AuthlibBaseError as error:
            _refuse(f"{error.error}: {error.description}")
        self._visitor(person)
        return_to = session.get("return_to", "/")
        session.clear()
        session.update(person=list(person), until=self.clock() + SESSION_SECONDS)
        return redirect(self.url + return_to, 303)

    def _claims(self) -> dict[str, Any]:
        """Returns the ID token's claims. Authlib checks the state, signature, nonce, issuer, audience and expiry."""
        token = self._client.authorize_access_token(
            claims_options={"iss": {"essential": True, "values": [self.provider.issuer]}}, leeway=LEEWAY_SECONDS
        )
        if "id_token" not in token:
            _refuse("the provider sent no ID token")
        claims = dict(token["userinfo"])
        # A provider may leave the address out of the token, and give it only when it is asked.
        if "email_verified" not in claims and self._client.load_server_metadata().get("userinfo_endpoint"):
            asked = self._client.userinfo(token=token)
            if asked.get("sub") != claims["sub"]:
                _refuse("the provider's user info is about somebody other than the ID token's subject")
            claims = {**asked, **claims, "email": asked.get("email")}
        return claims

    def _visitor(self, person: Person) -> Visitor:
        visitor = self.permissions.visitor(person)
        if visitor is None:
            session.clear()
            who = person.email or "Your account has no verified email address, and"
            abort(403, f"{who} is not among this console's viewers or approvers. Ask whoever runs it for access.")
        return visitor

    def _sign_out(self) -> Response:
        session.clear()
        return redirect(f"{self.url}/signed-out", 303)


def _refuse(cause: str) -> NoReturn:
    # Anybody can put words in the callback's address, so the cause goes to the log and not on the page.
    current_app.logger.warning("A sign-in was refused: %.300r", cause)
    abort(401, "Signing in did not work. Go to the overview to try again. If it keeps failing, the log has the cause.")


def _provider_is_down(error: RequestException) -> tuple[str, int]:
    current_app.logger.warning("The provider did not answer: %s", error)
    words = "The service that signs you in did not answer. Try again in a minute."
    return render_template("error.html", title="Cannot sign in", words=words), 502


def _with_https_only(response: Response) -> Response:
    response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
