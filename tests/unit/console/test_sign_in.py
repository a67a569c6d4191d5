import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from authlib.integrations.flask_client import FlaskOAuth2App
from flask import render_template
from joserfc import jwt

from bucketload.console.app import create_app
from bucketload.console.current import visitor
from bucketload.console.hosted.people import PeopleList, Permissions
from bucketload.console.hosted.sign_in import SESSION_SECONDS, Provider, SignIn
from tests.support.sign_in import CLIENT_ID, Browser, provider, verified

URL = "https://console.example.com"
KIM = verified("kim@example.com")


def lists(viewers="analysts", approvers="Kim@Example.com, pricing"):
    return Permissions(PeopleList.parse(viewers), PeopleList.parse(approvers))


@pytest.fixture(scope="module")
def issuer():
    with provider() as found:
        yield found


@pytest.fixture
def access(issuer):
    return SignIn(URL, Provider(issuer, CLIENT_ID, "secret"), lists(), "key")


@pytest.fixture
def browser(access):
    def page():
        return render_template("error.html", title="", words=f"{visitor().name} decides: {visitor().may_decide}")

    app = create_app(SimpleNamespace(name="shop"), access)
    app.add_url_rule("/who", view_func=page, methods=["GET", "POST"])
    client = app.test_client(use_cookies=False)
    return Browser(lambda method, path, headers, data: client.open(path, method=method, headers=headers, data=data))


def test_a_stranger_is_sent_to_the_provider_with_a_state_a_nonce_and_a_challenge(browser, issuer):
    there = browser.get("/who").location
    query = parse_qs(urlsplit(there).query)
    assert there.startswith(issuer)
    assert query.keys() >= {"state", "nonce", "code_challenge"}
    assert (query["code_challenge_method"], query["redirect_uri"]) == (["S256"], [f"{URL}/signed-in"])
    cookie = browser.cookies["__Host-session"]
    assert (cookie["secure"], cookie["httponly"], cookie["samesite"]) == (True, True, "Lax")


@pytest.mark.parametrize(
    ("claims", "shown"),
    [
        (verified("KIM@example.com"), "kim@example.com decides: True"),
        (verified("lee@example.com") | {"groups": ["analysts"]}, "lee@example.com decides: False"),
        ({"email": "kim@example.com", "groups": "analysts"}, "user u1 decides: False"),
        ({"cognito:groups": [*(f"team-{n}" for n in range(900)), "pricing"]}, "user u1 decides: True"),
    ],
)
def test_a_verified_address_or_a_group_gives_what_its_list_allows(browser, claims, shown):
    assert browser.sign_in(claims).status_code == 303
    assert shown in browser.get("/who").text
    assert len(browser.cookies.output()) < 4000


@pytest.mark.parametrize(
    "claims",
    [
        verified("lee@example.com"),
        verified("\N{KELVIN SIGN}im@example.com"),
        {"email": "kim@example.com"},
        KIM | {"email_verified": False},
        KIM | {"email_verified": "false"},
        {"groups": ["kim@example.com"]},
    ],
)
def test_anybody_else_sees_nothing(browser, claims):
    refused = browser.sign_in(claims)
    assert (refused.status_code, "shop" in refused.text, browser.get("/who").status_code) == (403, False, 302)


@pytest.mark.parametrize(
    ("claim", "value", "cause"),
    [("aud", "other", "aud"), ("iss", "https://other.example.com", "iss"), ("nonce", "x", "nonce"), ("exp", 1, "exp")],
)
def test_a_token_that_is_expired_or_meant_for_another_is_refused(browser, monkeypatch, caplog, claim, value, cause):
    sign = jwt.encode
    monkeypatch.setattr(jwt, "encode", lambda head, claims, *a, **k: sign(head, {**claims, claim: value}, *a, **k))
    assert (browser.sign_in(KIM).status_code, browser.get("/who").status_code) == (401, 302)
    assert cause in caplog.text.partition("A sign-in was refused")[2].splitlines()[0]


@pytest.mark.parametrize(("subject", "status"), [("u1", 303), ("u2", 401)])
def test_an_address_that_is_asked_for_counts_only_if_it_is_the_same_persons(browser, monkeypatch, subject, status):
    monkeypatch.setattr(FlaskOAuth2App, "userinfo", lambda *_, **__: KIM | {"sub": subject})
    assert browser.sign_in({}).status_code == status


def test_a_sign_in_cannot_be_finished_in_another_browser(browser):
    assert Browser(browser.send).get(browser.visit_provider(KIM)).status_code == 401


@pytest.mark.parametrize("path", ["/item?feed=a%2Fb&key=1&key=%26", "/%5Cexample.org"])
def test_signing_in_returns_to_the_page_that_was_asked_for_on_the_consoles_own_host(browser, path):
    assert browser.sign_in(KIM, path).location == URL + path


def test_a_session_ends_on_time_and_a_late_form_changes_nothing(browser, access):
    browser.sign_in(KIM)
    form = browser.hidden_fields("/who")
    assert browser.request("POST", "/who", form).status_code == 200
    access.clock = lambda: time.time() + SESSION_SECONDS
    assert (browser.request("POST", "/who", form).status_code, browser.get("/who").status_code) == (401, 302)


def test_a_changed_list_applies_to_a_session_that_exists(browser, access):
    browser.sign_in(KIM | {"groups": ["support"]})
    access.permissions = lists("support", "")
    assert "decides: False" in browser.get("/who").text
    access.permissions = lists("analysts", "")
    assert browser.get("/who").status_code == 403


def test_a_viewer_can_sign_out_but_only_with_the_form(browser):
    browser.sign_in({"groups": ["analysts"]})
    browser.get("/sign-out")
    assert browser.request("POST", "/sign-out").status_code == 400
    assert browser.request("POST", "/sign-out", browser.hidden_fields("/who")).location == f"{URL}/signed-out"
    assert (browser.get("/signed-out").status_code, browser.get("/who").status_code) == (200, 302)
