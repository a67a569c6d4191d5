"""Finds the rejects of a file that are rows for one item. A reject has no key, so it is matched by its columns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from bucketload.client.item_names import NamedItem
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.values.blanks import unwrapped
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.reports import listings
from bucketload.reading.names import fold
from bucketload.reading.rejected import RejectedRecord
from bucketload.table.items.keys import texts_of

_NUMBER_TYPES = {"int", "float", "decimal"}


def rejects_for(
    ledger: Ledger, bucket: WorkBucket, job: Job, item: NamedItem, fields: Mapping[str, Any]
) -> Iterator[RejectedRecord]:
    """Yields the job's rejects that have the item's key, or its `id` fields, and that no amendment has fixed.

    `fields` are the item's last known fields, which give the values of an `id` that is not the key.
    """
    if not job.chunks or (job.totals and not job.totals.counts.rejected):
        return
    if (terms := bucket.plan(job.id).terms) is None:
        return
    texts = texts_of(item.key)
    if item.table is None:
        texts[0] = texts[0].removeprefix(f"{item.feed}#")
    known = dict(fields) | dict(zip(terms.key, texts, strict=False))
    number_keys = {key.name for key in item.table.keys if key.type == "N"} if item.table else set()
    wanted = []
    for name in terms.id or terms.key:
        columns, facts = _described(terms, name)
        # A constant that is half of a key has no column.
        if not any(fact.startswith("default=") for fact in facts):
            wanted.append((columns, known.get(name), name in number_keys or bool(facts & _NUMBER_TYPES)))
    for reject in listings.rejects(ledger, bucket, job) if wanted else ():
        record = reject.record
        if isinstance(record, dict) and not reject.mended_by and all(_has(record, *one) for one in wanted):
            yield reject


def _described(terms: Terms, name: str) -> tuple[set[str], set[str]]:
    """Returns the folded names of the columns that a field is read from, and what the terms say of its type."""
    described = next((text for field, text in terms.fields.items() if field.rpartition(".")[2] == name), "")
    aliases, _, facts = described.rpartition(": ")
    return set(map(fold, filter(None, [name, aliases, *re.findall(r"'([^']+)'", aliases)]))), set(facts.split())


def _has(record: Mapping[str, Any], columns: set[str], value: object, is_number: bool) -> bool:
    cell = next((cell for name, cell in record.items() if fold(name) in columns), None)
    if cell is None or value is None:
        return False
    text = unwrapped(str(cell).strip())
    if is_number:
        with suppress(ArithmeticError):
            return Decimal(text) == Decimal(str(value))
    return text == str(value)
