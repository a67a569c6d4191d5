"""Holds the steps of a stack in memory to their functions' roles in template.yaml, as IAM would."""

from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import cache, wraps

from tests.support.template import allowed_on

# A thread that a step starts has no role, so its calls are not checked.
_role = ContextVar("role", default=None)
LIST_ACTIONS = {"list_objects_v2": "s3:ListBucket", "list_object_versions": "s3:ListBucketVersions"}


class NotAllowed(BaseException):
    """A step made a call that its role does not allow. It is no `Exception`, so that no step can retry it unseen."""


@contextmanager
def role(name):
    token = _role.set(name)
    try:
        yield
    finally:
        _role.reset(token)


def as_role(name, step):
    @wraps(step)
    def limited(*arguments, **options):
        with role(name):
            return step(*arguments, **options)

    return limited


def check_call(operation, request):
    """Raise `NotAllowed` unless the current role allows the call. Calls to the inbox are not checked."""
    if name := _role.get():
        for action, resource in _needs(operation, request):
            if not any(fnmatchcase(resource, pattern) for pattern in _patterns(name, action)):
                raise NotAllowed(f"template.yaml does not allow {name} {action} on {resource}")


def _needs(operation, request):
    """The IAM actions that a call needs, each with its resource as the template writes it."""
    action = operation.title().replace("_", "")
    if operation == "send_task_success":
        return [(f"states:{action}", "*")]
    if "Bucket" not in request:
        index = f"/index/{request['IndexName']}" if "IndexName" in request else ""
        tables = request.get("RequestItems") or [request["TableName"]]
        return [(f"dynamodb:{action}", _table(table, action) + index) for table in tables]
    if not request["Bucket"].startswith("work"):
        return []
    if operation in LIST_ACTIONS:
        return [(LIST_ACTIONS[operation], "${WorkBucket.Arn}")]
    action = {"DeleteObjects": "DeleteObject", "HeadObject": "GetObject"}.get(action, action)
    objects = request["Delete"]["Objects"] if "Delete" in request else [request]
    return [(f"s3:{action}", f"${{WorkBucket.Arn}}/{one['Key']}") for one in objects]


def _table(name, action):
    if name.startswith("ledger"):
        return "${LedgerTable.Arn}"
    if name.startswith("results"):
        return "${ResultsTable.Arn}"
    return "${ScannableTableArns}" if action == "Scan" else "${ExistingTableArns}"


@cache
def _patterns(name, action):
    def as_text(resource):
        match resource:
            case {"Fn::GetAtt": parts}:
                return f"${{{'.'.join(parts)}}}"
            case {"Ref": parameter}:
                return f"${{{parameter}}}"
            case {"Fn::Sub": text}:
                return text
        return str(resource)

    return [as_text(resource) for resource in allowed_on(name, action)]
