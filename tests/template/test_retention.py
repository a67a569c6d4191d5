import re

from bucketload.ledger.bucket.retention import LEAST_HISTORY_DAYS, CopyKind, Retention
from bucketload.ledger.job import KEEP_DAYS, RETRY_DAYS
from tests.support.template import PARAMETERS, RESOURCES


def rules(bucket):
    return RESOURCES[bucket]["Properties"]["LifecycleConfiguration"]["Rules"]


def allowed(parameter):
    return [days for days in range(100) if re.fullmatch(PARAMETERS[parameter]["AllowedPattern"], str(days))]


def test_the_lifecycle_rules_are_those_that_retention_reports():
    days = {rule["Id"]: rule.get("ExpirationInDays") for rule in rules("WorkBucket") + rules("ReceiptsBucket")}
    assert days["changes"] == {"Ref": "HistoryDays"}
    fixed = {
        "staged": CopyKind.STAGED,
        "amendments": CopyKind.AMENDMENT,
        "previews": CopyKind.PREVIEW,
        "downloads": CopyKind.DOWNLOAD,
        "rejects": CopyKind.REJECTS,
        "receipts": CopyKind.RECEIPT,
    }
    assert {rule: days[rule] for rule in fixed} == {rule: Retention().days(kind) for rule, kind in fixed.items()}
    assert Retention.of({name: given.get("Default") for name, given in PARAMETERS.items()}) == Retention()


def test_settings_that_would_break_retry_or_outlast_a_job_are_refused():
    assert allowed("HistoryDays") == list(range(LEAST_HISTORY_DAYS, KEEP_DAYS + 1))
    assert allowed("InboxDays") == [0, *range(RETRY_DAYS + 1, 100)]


def test_uploads_expire_only_on_request_and_with_their_versions_and_markers():
    always, uploads, markers = rules("InboxBucket")
    assert "ExpirationInDays" not in always
    assert uploads["Fn::If"][0] == markers["Fn::If"][0] == "UploadsExpire"
    assert uploads["Fn::If"][1]["NoncurrentVersionExpiration"] == {"NoncurrentDays": {"Ref": "InboxDays"}}
    assert markers["Fn::If"][1]["ExpiredObjectDeleteMarker"]
