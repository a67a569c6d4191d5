"""The console in the stack, under its own role, with a provider on loopback."""

from urllib.parse import urlsplit

import pytest
from joserfc import jwt

from bucketload.local.deploy import deploy
from bucketload.local.emulator import LocalError
from tests.support.catalogue import FEEDS, as_file, products
from tests.support.sign_in import CLIENT_ID, Browser, call, provider, verified
from tests.support.stacks import deployed, eventually

APPROVER, VIEWER = verified("approver@example.com"), verified("viewer@example.com") | {"groups": ["analysts"]}


def store_secret(aws):
    return {"ConsoleSecretArn": aws.secrets.create_secret(Name="client", SecretString="secret")["ARN"]}


@pytest.fixture(scope="module")
def feeds(tmp_path_factory):
    path = tmp_path_factory.mktemp("hosted") / "feeds.py"
    path.write_text(FEEDS)
    return path


@pytest.fixture(scope="module")
def stack(feeds):
    people = {"ConsoleViewers": "analysts", "ConsoleApprovers": APPROVER["email"]}
    with (
        provider() as issuer,
        deployed(feeds, prepare=store_secret, ConsoleIssuer=issuer, ConsoleClientId=CLIENT_ID, **people) as found,
    ):
        yield found


def browser_for(stack, claims=None):
    def send(method, path, headers, data):
        host = {"Host": urlsplit(stack.outputs["ConsoleUrl"]).netloc}
        return call(method, stack.emulator.endpoint + path, headers=headers | host, data=data)

    browser = Browser(send)
    if claims:
        assert browser.sign_in(claims).headers["Location"] == stack.outputs["ConsoleUrl"] + "/"
    return browser


def test_half_of_the_parameters_are_refused(stack, feeds):
    with pytest.raises(LocalError, match="The console needs ConsoleIssuer"):
        deploy(stack.aws, "half", feeds, {"ConsoleViewers": "analysts"})


@pytest.mark.parametrize("claims", [verified("other@example.com"), APPROVER | {"email_verified": False}])
def test_somebody_who_is_on_no_list_or_is_not_verified_stays_signed_out(stack, claims):
    browser = browser_for(stack)
    assert (browser.sign_in(claims).status_code, browser.get("/").status_code) == (403, 302)


@pytest.mark.parametrize("fault", [{"exp": 1}, {"aud": "other"}])
def test_a_token_that_is_expired_or_for_another_audience_is_refused(stack, monkeypatch, fault):
    sign, browser = jwt.encode, browser_for(stack)
    monkeypatch.setattr(jwt, "encode", lambda head, claims, *a, **k: sign(head, {**claims, **fault}, *a, **k))
    assert (browser.sign_in(APPROVER).status_code, browser.get("/").status_code) == (401, 302)


def test_a_viewer_sees_every_page_and_only_an_approver_decides(stack):
    first = stack.load("catalogue/1.csv", as_file(products(40)) + "bad,Bad,cheap\n")["job"]
    held = stack.load("catalogue/2.csv", as_file(products(25)))["job"]
    viewer, approver = browser_for(stack, VIEWER), browser_for(stack, APPROVER)

    def decide(browser, action):
        address = f"/jobs/{held}/{action}"
        return browser.request("POST", address, browser.hidden_fields(address) | {"reason": "Checked"})

    def wait_for(status):
        eventually(lambda: stack.stack.job(held).status == status, status)
        stack.execution("catalogue/2.csv")

    form = approver.hidden_fields(f"/jobs/{held}/approve")
    assert browser_for(stack).request("POST", f"/jobs/{held}/approve", form).status_code == 401
    assert viewer.request("POST", f"/jobs/{held}/approve", form | viewer.hidden_fields("/")).status_code == 403
    assert stack.stack.audit().decisions == []

    assert decide(approver, "discard").status_code == 303
    assert decide(approver, "retry").status_code == 303
    wait_for("held")
    assert decide(approver, "approve").status_code == 303
    wait_for("succeeded")
    assert len(stack.items()) == 25
    assert decide(approver, "undo").status_code == 303
    wait_for("undone")
    assert [(one.who, one.reason) for one in stack.stack.audit().decisions] == [(APPROVER["email"], "Checked")] * 4

    pages = ["/", "/feed?name=catalogue/", "/item?feed=catalogue/&key=p30", "/decisions", "/static/console.css"]
    pages += [f"/jobs/{job}{page}" for job in (first, held) for page in ("", "/changes", "/rejects")]
    assert {page: viewer.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)
    for download, expected in ((f"/jobs/{held}/changes.csv", "p30"), (f"/jobs/{first}/rejects.csv", "cheap")):
        stored = urlsplit(viewer.get(download).headers["Location"])
        signed = call("GET", f"{stack.emulator.endpoint}{stored.path}?{stored.query}", headers={"Host": stored.netloc})
        assert expected in signed.text
