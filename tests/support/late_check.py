"""Runs the scheduled check for late feeds on a stack in memory."""

from types import SimpleNamespace

from bucketload.jobs.late.step import check_deadlines
from tests.support.memory.roles import as_role


def sent_by_check(stack):
    """Returns the messages that one check publishes."""
    sent, reports = [], stack.account.sns
    stack.account.sns = SimpleNamespace(publish=lambda **message: sent.append(message))
    as_role("LateRole", check_deadlines)(stack.services, "alarms", "shop")
    stack.account.sns = reports
    return sent
