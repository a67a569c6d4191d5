"""What a partner is told about its files."""

import json
from types import SimpleNamespace

import pytest

from bucketload import Feed, Hold, Review
from bucketload.client import sweep
from bucketload.jobs.ending.end import JobEnding, end_job
from bucketload.jobs.receipts import step, wording
from bucketload.ledger import transitions
from bucketload.ledger.job import Status
from bucketload.records.file_faults import DAMAGED
from tests.support.memory.dynamodb import client_error
from tests.support.memory.roles import as_role
from tests.support.memory.stack import MemoryStack
from tests.support.partners import Marketplace

write_receipts = as_role("ReceiptRole", step.write_receipts)
TEN = dict.fromkeys("abcdefghij", 1)


def delivered(stack):
    """Serves every event so far, so most of them once more, and returns the bucket's objects."""
    for event in stack.account.sent_events:
        if event["DetailType"] == "Receipt Due":
            write_receipts(stack.services, "receipts", json.loads(event["Detail"])["job"])
    return {key: versions[-1][1] for key, versions in stack.account.s3.buckets["receipts"].items()}


def receipt(stack, report, key=None):
    return json.loads(delivered(stack)[f"{key or report['key']}.{report['job']}.receipt.json"])


def rejects(stack, report):
    return delivered(stack)[receipt(stack, report)["rejects_file"]].decode("utf-8-sig")


def test_a_preview_and_a_feed_without_receipts_get_none():
    stack = Marketplace(Feed(prefix="plain/"), receipts=True)
    assert stack.load("plain/a.csv", "id\n1\n")["written"] == 1
    assert stack.preview("suppliers/acme/a.csv", "id,price\na,1\n")["written"] == 1
    assert delivered(stack) == {}


def test_rejects_stay_text_and_their_amendment_has_a_receipt_under_the_files_key():
    stack = Marketplace(receipts=True)
    report = stack.send("acme", {"a": 1, "b": "=1+1"})
    assert (receipt(stack, report)["status"], receipt(stack, report)["counts"]["rejected"]) == ("partial", 1)
    assert rejects(stack, report) == stack.exported(report)
    fixed = stack.amend(report, rejects(stack, report).replace('"\'=1+1"', "2"))
    told = receipt(stack, fixed, report["key"])
    assert (told["status"], told["amends"]) == ("succeeded", report["job"])


def test_a_receipt_follows_its_job_from_held_to_approved_to_undone():
    stack = Marketplace(receipts=True, snapshot=True)
    stack.send("acme", dict.fromkeys(range(100), 1))
    held = stack.send("acme", {0: 1})
    assert receipt(stack, held)["reasons"] == [wording.HOLDS["deleted"]]
    stack.approve(held)
    assert receipt(stack, held)["counts"]["deleted"] == 99
    stack.undo(held)
    assert receipt(stack, held)["status"] == "undone"
    assert len(delivered(stack)) == 2


def test_a_rules_text_is_left_out_and_a_discarded_file_is_reported():
    def rule(summary):
        raise Hold("secret")

    stack = Marketplace(receipts=True, review=Review(rule=rule))
    held = stack.send("acme", TEN)
    assert "secret" in held["error"]
    assert receipt(stack, held)["reasons"] == [wording.ASK]
    end_job(stack.services, stack.ledger.job(held["job"]), JobEnding(Status.CANCELLED, "discarded on request"))
    assert receipt(stack, held)["message"] == wording.DISCARDED


def test_a_superseded_file_is_reported():
    stack = Marketplace(receipts=True, snapshot=True)
    older = stack.event("acme", TEN)
    stack.send("acme", TEN | {"k": 1})
    assert receipt(stack, stack.run(older))["message"] == wording.SUPERSEDED


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("acme/a.csv", "id,cost\na,1\n", "no column for"),
        ("acme/a.csv", b"id,price\n\xe9a,1\n", "UTF-8"),
        ("acme/a.csv.gz", b"\x1f\x8b\x08" + b"\0" * 7 + b"\xff" * 20, DAMAGED),
        ("acme/a.csv", "id,price\na,x\n", wording.ALL_REJECTED),
        ("ACME/a.csv", "id,price\na,1\n", "differs only in letter case"),
        ("../a.csv", "id,price\na,1\n", "cannot name a supplier"),
        ("a.csv", "id,price\na,1\n", wording.ASK),
    ],
)
def test_a_refusal_is_explained_only_if_it_is_about_the_file(name, content, words):
    stack = Marketplace(receipts=True)
    stack.send("acme", TEN)
    assert words in receipt(stack, stack.load(f"suppliers/{name}", content))["reasons"][0]


def test_an_exceptions_text_is_left_out():
    def handler(offer):
        raise ValueError("secret")

    stack = Marketplace(receipts=True, handler=handler)
    report = stack.send("acme", {"a": 1})
    assert "secret" in report["error"]
    assert receipt(stack, report)["status"] == "failed"
    assert b"secret" not in b"".join(delivered(stack).values())


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_partner_learns_what_is_wrong_with_a_date(snapshot):
    stack = Marketplace(receipts=True, dated="%Y-%m-%d", snapshot=snapshot)

    def reasons(name):
        stack.account.sleep(1)
        return "".join(receipt(stack, stack.load(f"suppliers/acme/{name}.csv", "id,price\na,1\n"))["reasons"])

    assert "has no date" in reasons("monday")
    assert "days ahead" in reasons("2072-01-15")
    assert reasons("2027-01-25") == ""
    assert "dated 2027-01-25 00:00 UTC, in the future" in reasons("2027-01-15")


@pytest.mark.parametrize("review", [False, True])
def test_dynamodbs_words_are_left_out(review):
    def refuse(operation, request, apply):
        if request.get("TableName") == "results" and "#b'" in str(request):
            error = client_error("ValidationException", operation)
            error.response["Error"]["Message"] = "secret"
            raise error
        return apply()

    stack = Marketplace(receipts=True, review=review)
    stack.account.rule = refuse
    report = stack.send("acme", TEN)
    assert "secret" in stack.rejects(report)[0].reason
    assert wording.NOT_STORED in rejects(stack, report)
    assert "secret" not in rejects(stack, report)


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_partner_learns_that_a_key_is_anothers_but_not_whose(snapshot):
    stack = Marketplace(receipts=True, table="shop", mode="replace", snapshot=snapshot)
    stack.send("globex", {"a": 7})
    text = rejects(stack, stack.send("acme", TEN))
    assert "belongs to another supplier" in text
    assert "globex" not in text


@pytest.mark.parametrize(("limit", "value"), [("MOST_REJECTS", 1), ("MOST_BYTES", 10)])
def test_a_file_of_rejects_ends_at_its_limit(monkeypatch, limit, value):
    monkeypatch.setattr(step, limit, value)
    stack = Marketplace(receipts=True)
    told = receipt(stack, stack.send("acme", TEN | {"x": "?", "y": "?"}))
    assert (told["rejects_listed"], told["counts"]["rejected"]) == (1, 2)


def test_a_very_long_key_is_cut_within_the_partners_folder():
    stack = Marketplace(receipts=True)
    stack.load(f"suppliers/acme/{'é' * 502}.csv", "id,price\na,1\nb,x\n")
    assert [(key[:16], len(key.encode()) <= 1024) for key in delivered(stack)] == [("suppliers/acme/é", True)] * 2


def test_a_folders_receipt_is_under_its_marker():
    stack = Marketplace(receipts=True, folder=True)
    stack.put("suppliers/acme/monday/part-0.csv", "id,price\na,1\nb,x\n")
    assert "part-0.csv:3" in rejects(stack, stack.load("suppliers/acme/monday/_SUCCESS", ""))


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", "id,n\na,1\n,2\n", {}),
        ("a.csv", "a,1\n,2\n", {"columns": ["id", "n"]}),
        ("a.jsonl", '{"id": "a"}\n{"n": 2}\n', {}),
    ],
)
def test_an_uploaded_file_of_rejects_is_never_taken_for_a_snapshot(name, content, settings):
    stack = MemoryStack(Feed(prefix="in/", key="id", snapshot=True, receipts=True, **settings))
    report = stack.load(f"in/{name}", content)
    for key, sent in [(f"in/new-{name}", rejects(stack, report)), (receipt(stack, report)["rejects_file"], content)]:
        assert "this is a file of rejects" in receipt(stack, stack.load(key, sent))["reasons"][0]


def test_a_sweep_has_the_receipt_written_that_an_interrupted_command_did_not_ask_for(monkeypatch):
    stack = Marketplace(receipts=True, snapshot=True)
    stack.send("acme", dict.fromkeys(range(100), 1))
    held = stack.send("acme", {0: 1})
    assert receipt(stack, held)["status"] == "held"
    stack.account.sent_events.clear()
    transitions.end(stack.ledger, stack.ledger.job(held["job"]), Status.CANCELLED, "discarded on request")

    monkeypatch.setattr(sweep, "_uploads", lambda *_: ())
    monkeypatch.setattr(sweep, "deployed_feed_list", lambda _: [])
    monkeypatch.setattr(sweep, "time", SimpleNamespace(time=lambda: stack.account.now() + 3600))
    outputs = {"ResultsTable": stack.results, "ReportTopicArn": "reports"}
    deployed = SimpleNamespace(
        aws=stack.account, ledger=stack.ledger, store=stack.store, outputs=outputs, name="ours", execution={}.get
    )
    assert [repair.action for repair in sweep.sweep(deployed, 1, dry_run=False)] == ["announced"]
    assert receipt(stack, held)["message"] == wording.DISCARDED
    assert list(sweep.sweep(deployed, 1, dry_run=False)) == []
