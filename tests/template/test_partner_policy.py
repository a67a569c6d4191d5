"""Evaluates the partners' policy as IAM documents it."""

import re
from fnmatch import fnmatchcase

import pytest

from tests.support.template import PARAMETERS, RESOURCES, allowed_on, listed, of_type

TAG = "aws:PrincipalTag/bucketload-partner"


def allows(tag, action, resource, prefix=None):
    def fits(value, pattern):
        if isinstance(pattern, dict):
            pattern = pattern.get("Fn::Sub") or f"${{{'.'.join(pattern['Fn::GetAtt'])}}}"
        if value is None or (tag is None and TAG in pattern):
            return False
        names = {"InboxBucket.Arn": "inbox", "ReceiptsBucket.Arn": "receipts", "PartnerPrefix": "p/", f"!{TAG}": tag}
        return fnmatchcase(value, re.sub(r"\$\{(.*?)}", lambda found: names[found[1]], pattern))

    context = {TAG: tag, "s3:prefix": prefix}
    written = RESOURCES["PartnerPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    return any(
        action in listed(statement["Action"])
        and fits(resource, statement["Resource"])
        and all(fits(context[name], pattern) for name, pattern in statement["Condition"]["StringLike"].items())
        for statement in (one["Fn::If"][1] if "Fn::If" in one else one for one in written)
    )


def rights(tag, folder):
    return [
        allows(tag, "s3:PutObject", f"inbox/{folder}a.csv"),
        allows(tag, "s3:AbortMultipartUpload", f"inbox/{folder}a.csv"),
        allows(tag, "s3:GetObject", f"receipts/{folder}a.json"),
        allows(tag, "s3:ListBucket", "receipts", folder),
    ]


def test_a_partner_may_upload_to_its_folder_and_read_its_receipts_but_not_the_other_way_round():
    assert all(rights("acme", "p/acme/"))
    assert not allows("acme", "s3:GetObject", "inbox/p/acme/a.csv")
    assert not allows("acme", "s3:PutObject", "receipts/p/acme/a.json")
    assert not allows("acme", "s3:ListBucket", "receipts")


@pytest.mark.parametrize("tag", ["acme", "", None])
@pytest.mark.parametrize("folder", ["p/acme2/", "p/acme", "p/other/", "p//", "p/", "", "q/acme/"])
def test_no_other_folder_is_open_whatever_the_tag(tag, folder):
    assert not any(rights(tag, folder))


@pytest.mark.parametrize("prefix", ["", "*/", "p", "/", "p/${aws:username}/"])
def test_the_prefix_cannot_widen_the_policy(prefix):
    assert not re.fullmatch(PARAMETERS["PartnerPrefix"]["AllowedPattern"], prefix)


def test_only_one_role_writes_receipts_and_their_bucket_sends_no_events():
    writers = [role for role in of_type("AWS::IAM::Role") if "ReceiptsBucket" in str(allowed_on(role, "s3:PutObject"))]
    assert writers == ["ReceiptRole"]
    assert "NotificationConfiguration" not in RESOURCES["ReceiptsBucket"]["Properties"]
