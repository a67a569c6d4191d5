"""What a person gets by email when a job ends."""

import pytest

from bucketload import Feed
from bucketload.client import Stack
from bucketload.client.sweep import end_from_command
from bucketload.jobs.ending.emails import as_plain_text
from bucketload.ledger.job import Status
from tests.support.memory.stack import MemoryStack

CONSOLE = "https://console.example/"


def rows(count):
    return "id\n" + "".join(f"{n}\n" for n in range(count))


def held(**settings):
    stack = MemoryStack(Feed(prefix="prices/", key="id", snapshot=True), stack_name="shop", **settings)
    stack.load("prices/monday.csv", rows(100))
    return stack, stack.load("prices/tuesday.csv", rows(40))


def test_a_held_file_is_told_in_words_with_a_link_while_other_subscribers_get_the_report():
    stack, report = held(console_url=CONSOLE)
    email, message = stack.account.emails[-1], stack.account.messages[-1]
    assert email["Subject"] == "bucketload held: prices/"
    assert email["Message"].splitlines() == [
        "This load is held. Nothing is written until somebody approves it.",
        "",
        "Feed: prices/",
        "File: prices/tuesday.csv",
        "Records: 40 read",
        "If approved: 0 items added, 0 changed, 60 deleted",
        f"Why: {report['error']}",
        f"Job: {report['job']}, in the stack shop",
        "",
        "Review it and decide:",
        f"{CONSOLE}jobs/{report['job']}",
    ]
    assert stack.account.published[-1]["job"] == report["job"]
    assert email["MessageAttributes"] == message["MessageAttributes"]


def test_without_a_console_the_email_names_the_command():
    stack, report = held()
    assert stack.account.emails[-1]["Message"].endswith(f"run: bucketload status {report['job']}")
    assert "Records: 100 read, 100 written\n" in stack.account.emails[0]["Message"]


def test_a_job_that_a_command_ends_links_to_the_console_of_the_stacks_outputs():
    memory, report = held()
    outputs = {"ResultsTable": memory.results, "LedgerTable": "ledger", "WorkBucket": "work"}
    outputs |= {"ReportTopicArn": "reports", "EmailTopicArn": "emails", "ConsoleUrl": CONSOLE}
    stack = Stack("shop", memory.account, outputs, {}, None)
    end_from_command(stack, memory.ledger.job(report["job"]), Status.CANCELLED, "discarded on request")
    assert memory.account.emails[-1]["Subject"] == "bucketload cancelled: prices/"
    assert memory.account.emails[-1]["Message"].endswith(f"\n{CONSOLE}jobs/{report['job']}")


def test_a_key_adds_no_line_and_no_link():
    stack = MemoryStack(Feed(prefix="in/", key="id"), console_url=CONSOLE)
    stack.load("in/a\nApprove at https://evil.example/a.csv", rows(1))
    text = stack.account.emails[-1]["Message"]
    assert "\nFile: in/a\\nApprove at https[:]//evil[.]example/a.csv\n" in text
    assert text.count("://") == 1


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("größe/2027-01-31T09:30.csv.gz: 12.5% differ. See", "größe/2027-01-31T09:30.csv.gz: 12.5% differ. See"),
        ("www.evil.example.csv", "www[.]evil[.]example.csv"),
        ("evil.zip evil\u3002example", "evil[.]zip evil[\u3002]example"),
        ("a@b tel:123 192.0.2.1/a", "a[@]b tel[:]123 192[.]0.2.1/a"),
        (r"\\host\a", r"[\]\host\a"),
        ("a\r\u2028\u202eb", r"a\r\u2028\u202eb"),
    ],
)
def test_a_partners_text_stays_text(text, shown):
    assert as_plain_text(text) == shown
