"""A job's page and the decisions on it, on a stack in memory."""

import html
import re

import pytest

from bucketload import Feed
from bucketload.cli import connection
from bucketload.client import StackError
from bucketload.console.pages import deciding
from tests.support.catalogue import as_file, changed, products
from tests.support.console import console_for
from tests.unit.cli.test_review_commands import deploy  # noqa: F401

ROWS, MARKUP = products(40), "<img src=x>"


@pytest.fixture
def stack(deploy):  # noqa: F811
    stack = deploy(Feed(prefix="plain/"), Feed(prefix="any/", key="id", review=True))
    stack.night(ROWS)
    stack.held = stack.night(products(20))["job"]
    stack.client = connection.connect()
    stack.web = console_for(stack.client)
    return stack


def text_of(stack, job):
    response = stack.web.get(f"/jobs/{job}")
    assert response.status_code == 200
    return response.text


def offered(text):
    found = re.findall(r'href="(/jobs/[^/"]+/(\w+)\?status[^"]+)"', text)
    return {action: html.unescape(address) for address, action in found}


def open_form(stack, job, action):
    form = stack.web.get(offered(text_of(stack, job))[action]).text
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
    return lambda **more: stack.web.post(f"/jobs/{job}/{action}", data=fields | more, follow_redirects=True)


def test_a_reason_stands_beside_the_counts_of_the_earlier_nights(stack):
    for count in (1, 3, 2):
        rows = changed(ROWS, list(ROWS)[:count], price=lambda old, count=count: old + count / 10)
        stack.night(rows)
    job = stack.night(changed(rows, list(ROWS)[:30], price=lambda old: old * 100))["job"]
    text = text_of(stack, job)
    assert "price changes in 30 of 40 items" in text
    assert "This file: 30. Earlier loads, oldest first: 1; 3; 3." in text
    assert f"/jobs/{job}/changes?field=price" in text
    assert re.search(r"<ins>\d+00</ins>", text)


def test_only_a_post_approves_and_it_keeps_the_person_and_the_reason(stack):
    assert list(offered(text_of(stack, stack.held))) == ["approve", "discard"]
    post = open_form(stack, stack.held, "approve")
    assert (len(stack.stored()), stack.client.audit().decisions) == (40, [])
    assert post(reason="x" * 501).status_code == post(run="").status_code == post(csrf_token="").status_code == 400
    assert list(offered(post(reason="A sale").text)) == ["undo"]
    (decision,) = stack.client.audit().decisions
    assert (len(stack.stored()), decision.who, decision.reason) == (20, "approver@example.com", "A sale")
    assert "Undo of c/2.csv" in open_form(stack, stack.held, "undo")().text
    assert (len(stack.stored()), offered(text_of(stack, stack.held))) == (40, {})


def test_a_job_that_was_held_again_is_not_decided_from_an_old_page_or_form(stack):
    link, post = offered(text_of(stack, stack.held))["approve"], open_form(stack, stack.held, "approve")
    open_form(stack, stack.held, "discard")()
    open_form(stack, stack.held, "retry")()
    assert stack.client.report(stack.held).status == "held"
    assert (stack.web.get(link).status_code, post().status_code, len(stack.stored())) == (409, 409, 40)


def test_a_viewer_is_offered_nothing_and_an_approver_nothing_impossible(stack):
    viewer = console_for(stack.client, may_decide=False)
    assert offered(viewer.get(f"/jobs/{stack.held}").text) == {}
    assert [ask(f"/jobs/{stack.held}/approve").status_code for ask in (viewer.get, viewer.post)] == [403, 403]
    assert [stack.web.get(path).status_code for path in (f"/jobs/{stack.held}/undo", "/jobs/none")] == [409, 404]


def test_a_decision_whose_execution_is_slow_says_so_instead_of_waiting(stack, monkeypatch):
    monkeypatch.setattr(deciding, "MOST_WAIT_SECONDS", 0)
    stack.account.states.start_execution = lambda **_: {"executionArn": "slow"}
    stack.account.states.describe_execution = lambda **_: {"status": "RUNNING"}
    assert "has not taken effect yet" in open_form(stack, stack.held, "approve")().text


def test_a_running_job_shows_its_progress_and_refreshes_until_that_is_paused(stack):
    execution, _ = stack.plan(stack.put("plain/a.csv", as_file(ROWS)))
    address = f"/jobs/{stack.ledger.job_of(execution).id}"
    response = stack.web.get(address)
    assert ('value="0" max="40"' in response.text, response.headers["Refresh"]) == (True, "3")
    assert "Refresh" not in stack.web.get(f"{address}?paused=1").headers


def test_every_kind_of_job_has_a_page(stack):
    plain, partial = stack.load("plain/a.csv", as_file(ROWS)), stack.night(changed(ROWS, ["p1"], price="free"))
    fixes = stack.exported(partial).replace("free", "7")
    jobs = [
        ("Why it was refused", stack.load("plain/empty.csv", "")["job"]),
        ("Download rejects", partial["job"]),
        ("Fixes rejects of", stack.amend(partial, fixes)["job"]),
        ("Loads again", stack.client.rerun(stack.load("any/a.csv", as_file(ROWS))["job"]).job),
        ("Undo of plain/a.csv", stack.undo(plain)["job"]),
        ("A preview", stack.preview("c/next.csv", as_file(products(5)))["job"]),
        ("Retirement of", stack.client.retire("c/").job),
    ]
    assert [words for words, job in jobs if words not in text_of(stack, job)] == []


def test_a_job_whose_differences_have_expired_keeps_its_counts(stack, monkeypatch):
    def expired(*_):
        raise StackError("the changes have expired")

    monkeypatch.setattr(type(stack.client), "change_summary", expired)
    text = text_of(stack, stack.held)
    assert ("have expired" in text, "To delete" in text, "changes.csv" in text) == (True, True, False)


def test_a_partners_text_stays_text(stack):
    for value in ("old", MARKUP):
        rows = "".join(f"{MARKUP}{number},{value}\n" for number in range(40))
        job = stack.load(f"any/{MARKUP}.csv", f"id,{MARKUP}\n{rows}")["job"]
    pages = [text_of(stack, job), stack.web.get(f"/jobs/{job}/approve").text]
    pages.append(open_form(stack, job, "discard")(reason=MARKUP).text)
    assert [(MARKUP in text, html.escape(MARKUP) in text) for text in pages] == [(False, True)] * 3


def test_an_undo_does_not_delete_fixes_that_came_while_its_form_was_open(stack):
    load = stack.load("plain/a.csv", "id\na\n")
    post = open_form(stack, load["job"], "undo")
    stack.amend(load, "id\nb\n")
    assert (post().status_code, stack.stored().keys() - ROWS.keys()) == (409, {"a", "b"})
    open_form(stack, load["job"], "undo")()
    assert stack.stored() == ROWS
