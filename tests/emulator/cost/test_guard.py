from pathlib import Path

import pytest

from tests.support.stacks import books, bucketload, deployed, json_lines

LIMIT = 0.002


@pytest.fixture(scope="module")
def stack():
    parameters = {"MaxCostPerFile": LIMIT, "MaxWorkers": 2, "MaxAttempts": 3, "RetryDelaySeconds": 1}
    with deployed(Path(__file__).with_name("feeds.py"), **parameters) as stack:
        yield stack


def test_a_file_that_is_estimated_above_the_limit_is_refused_as_check_foretold(stack, tmp_path):
    (tmp_path / "dear.csv").write_text("text\n" + ("x" * 4000 + "\n") * 1000)
    report = stack.load("dear.csv", (tmp_path / "dear.csv").read_bytes())
    assert (report["status"], books(report), stack.items(report["job"])) == ("refused", {}, [])
    assert "Raise the parameter MaxCostPerFile" in report["error"]
    assert report["estimate"]["usd_by_service"]["DynamoDB"] == 4000 * 0.625 / 1e6
    checked = bucketload("check", tmp_path / "dear.csv", "--parameter", f"MaxCostPerFile={LIMIT}", "--json")
    assert json_lines(checked.stdout)[0]["error"] == report["error"]


def test_a_job_that_spends_more_than_was_foreseen_stops_and_can_be_retried(stack):
    report = stack.load("fans-out/a.csv", "n\n" + "".join(f"{n}\n" for n in range(160)))
    assert report["estimate"]["usd"] < LIMIT < report["usd"]
    assert (report["status"], "stopped after spending" in report["error"]) == ("failed", True)
    assert books(report)["unprocessed"] > 0
    for _ in range(4):
        if report["status"] == "failed":
            (report,) = json_lines(stack.cli("retry", report["job"], "--json").stdout)
    assert (report["status"], report["items"], len(stack.items(report["job"]))) == ("succeeded", 8000, 8000)


def test_a_report_says_what_its_job_used(stack):
    report = stack.load("used.csv", "text\nsmall\n" + "x" * 2000 + "\n")
    history = stack.aws.states.get_execution_history(executionArn=report["execution"])["events"]
    states = sum(event["type"].endswith("StateEntered") for event in history)
    assert (report["write_units"], report["retries"]) == (3, 0)
    assert report["transitions"] == 1 + states, "the start and its states, since a lone task has no child"
    assert report["usd"] == pytest.approx(sum(report["usd_by_service"].values()), abs=1e-7)
    failed = stack.load("flaky/a.csv", "a\n1\n")
    assert (failed["write_units"], failed["retries"]) == (0, 2)
