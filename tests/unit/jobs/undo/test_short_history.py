import pytest

from bucketload.ledger.bucket.retention import LEAST_HISTORY_DAYS, CopyKind, Retention
from bucketload.ledger.job import DAY, KEEP_DAYS, RETRY_DAYS, Status
from bucketload.ledger.refusals import why_not_retry
from tests.unit.jobs.undo.test_undo import after_a_bad_night, raw, refused


def test_every_allowed_history_outlasts_an_undo_and_its_retry():
    for days in range(LEAST_HISTORY_DAYS, KEEP_DAYS + 1):
        retention = Retention(history_days=days)
        assert 0 < retention.resume_days <= retention.undo_days < days - retention.resume_days
    assert (Retention().undo_days, Retention().resume_days) == (30, RETRY_DAYS)


def test_an_upload_stays_for_good_or_until_its_noncurrent_version_expires():
    assert Retention.of({}).until(CopyKind.UPLOAD, 5) is None
    assert Retention.of({"InboxDays": "20"}).until(CopyKind.UPLOAD, 5) == 42 * DAY


def test_a_short_history_shortens_undo_and_says_so():
    stack, before, bad = after_a_bad_night()
    stack.ledger.retention = Retention(history_days=7)
    stack.account.sleep(5 * DAY)
    assert "undone for 4 days, since HistoryDays is 7" in refused(stack, bad)
    stack.ledger.retention = Retention()
    assert (stack.undo(bad)["status"], raw(stack)) == ("succeeded", before)


def test_a_short_history_shortens_the_retry_of_a_job_that_was_let_through():
    stack, _, bad = after_a_bad_night()
    failed, now = stack.ledger.job(bad["job"]).but(status=Status.FAILED), stack.account.now() + 3 * DAY
    assert why_not_retry(failed, now, Retention()) is None
    assert "retried for 2 days" in why_not_retry(failed, now, Retention(history_days=7))


@pytest.mark.parametrize("kind", ["writes", "before"])
def test_raising_the_history_again_begins_no_undo_on_differences_that_are_gone(kind):
    stack, _, bad = after_a_bad_night()
    stack.store.delete([name for name in stack.store.names(f"changes/{bad['job']}/") if name.endswith(kind)])
    assert "differences have expired" in refused(stack, bad)
    assert stack.ledger.job(bad["job"]).undone_by is None
