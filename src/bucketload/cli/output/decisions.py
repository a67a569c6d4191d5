"""Puts decisions into words."""

from __future__ import annotations

from typing import TYPE_CHECKING

# `check` prints reports too, and starts much sooner without the client.
if TYPE_CHECKING:
    from bucketload.client import Decision


def in_words(decision: Decision) -> str:
    """Returns one line with a decision's action, its outcome, who made it, when and why."""
    who = decision.who or "nobody named"
    if decision.identity not in (None, decision.who):
        who += f" (through {decision.identity})"
    outcome = {
        "accepted": f", and the job's run ended as {decision.ended}" if decision.ended else "",
        "refused": f", REFUSED: {decision.refusal}",
        "requested": ", NOT KNOWN to have taken effect",
    }[decision.outcome]
    parts = [f"{decision.action} by {who} at {decision.at:%Y-%m-%d %H:%M:%S} UTC{outcome}"]
    parts += [f"Held because: {'; '.join(decision.hold_reasons)}"] if decision.hold_reasons else []
    parts += [f"Reason: {decision.reason}"] if decision.reason else []
    return ". ".join(parts)


def subject_of(decision: Decision) -> str:
    """Returns the job or the item that a decision is about."""
    if decision.job is None:
        return f"{decision.feed}, key digest {decision.key_digest}"
    new = f", carried out by job {decision.new_job}" if decision.new_job not in (None, decision.job) else ""
    return f"job {decision.job}  {decision.key or ''}{new}"
