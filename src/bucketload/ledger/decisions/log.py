"""Keeps the decisions in the ledger. They never expire. A decision's id starts with its time, so ids sort by time.

pk                 sk
decisions          <id>       the Decision
decisions#<label>  <id>       nothing more. It lists the decision under its feed, and under its scope if it has one
execution#<arn>    decision   the id of the execution's decision. This item expires
"""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

from bucketload.error_text import shorten
from bucketload.ledger.decisions.decision import LONGEST_REASON, Action, Decision, DecisionRequest
from bucketload.ledger.job import DAY, KEEP_DAYS, Job, Status
from bucketload.ledger.ledger import Ledger

_ALL = "decisions"
_TIME = "%Y%m%dT%H%M%S.%f"


def about(job: Job) -> dict[str, Any]:
    """Returns the fields of a decision that describe its job."""
    held = job.judgement.reasons.values() if job.judgement and job.status is Status.HELD else ()
    reasons = tuple(shorten(reason, LONGEST_REASON) for reason in held)
    return {"job": job.id, "feed": job.feed, "definition": job.definition, "key": job.key, "hold_reasons": reasons}


def record(ledger: Ledger, action: Action, request: DecisionRequest, **fields: Any) -> Decision:
    """Stores a decision as `requested`, which has to be done before it takes effect. `settle` stores its outcome.

    `fields` are further fields of `Decision`. An execution has one decision, so a repeated call returns the first.
    """
    table, now = ledger.table, ledger.now()
    name = f"{datetime.fromtimestamp(now, UTC):{_TIME}}-{secrets.token_hex(4)}"
    if execution := fields.get("execution"):
        link = {"pk": f"execution#{execution}", "sk": "decision"}
        if not table.put(link | {"id": name, "expires": int(now) + KEEP_DAYS * DAY}, "attribute_not_exists(pk)"):
            name = (table.get(**link) or {"id": name})["id"]
            if stored := table.get(_ALL, name):
                return Decision.model_validate(stored)
    at = datetime.strptime(name.partition("-")[0], _TIME).replace(tzinfo=UTC)
    decision = Decision(id=name, at=at, action=action, **dict(request), **fields)
    for label in {decision.feed, decision.definition} - {None}:
        table.put({"pk": f"{_ALL}#{label}", "sk": name})
    return settle(ledger, decision)


def settle(ledger: Ledger, decision: Decision) -> Decision:
    """Stores a recorded decision with its outcome, and returns it."""
    # DynamoDB refuses a null or empty `key`, because that attribute is the key of one of the ledger's indexes.
    fields = decision.model_dump(exclude=None if decision.key else {"key"})
    ledger.table.put({"pk": _ALL, "sk": decision.id, **fields})
    return decision


def settle_run(ledger: Ledger, job: Job) -> None:
    """Copies the outcomes of the job's latest decisions to the log. They change together with the job's status."""
    # The last two can be the decision that started the run, and the one that cancelled it.
    for decision in job.decisions[-2:]:
        settle(ledger, decision)


def newest(ledger: Ledger, label: str | None, since: datetime | None, after: str, batch: int) -> Iterator[Decision]:
    """Yields the decisions of a feed, of a scope or of the whole stack, newest first, from after the id `after`."""
    table, first = ledger.table, f"{since.astimezone(UTC):{_TIME}}" if since else ""
    options = {"ScanIndexForward": False, "ConsistentRead": True, "Limit": batch}
    pk = _ALL if label is None else f"{_ALL}#{label}"
    # The tilde sorts after every id.
    entries = table.query("pk = :pk AND sk < :after", options, pk=pk, after=after or "~")
    for entry in takewhile(lambda entry: entry["sk"] >= first, entries):
        if item := entry if label is None else table.get(_ALL, entry["sk"]):
            yield Decision.model_validate(item)
