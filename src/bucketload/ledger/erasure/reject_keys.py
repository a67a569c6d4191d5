"""Works out which item a rejected record was meant for, from the columns that are named like the key's fields."""

from contextlib import suppress

from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.job import Job
from bucketload.ledger.reports.reject_fields import RejectField
from bucketload.reading.tags import untag
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.changes import own_table_key
from bucketload.table.items.keys import key_of_texts


class RejectKeys:
    """Finds the keys of one job's rejects."""

    def __init__(self, job: Job, plan: FilePlan) -> None:
        self._job, self._columns = job, plan.layout.columns or ()
        own = [(name, "S") for name in plan.terms.key] if plan.terms else []
        keys = [(key.name, key.type) for key in job.table.keys] if job.table else own
        self._fields = [RejectField.of(name, plan.terms, is_number=kind == "N") for name, kind in keys]

    def of(self, record: object) -> bytes:
        """Returns the key of a record or of a row's cells, or an empty key if they do not show one."""
        # A stored reject has tags around values such as dates.
        with suppress(ValueError):
            record = untag(record)
        if isinstance(record, list):
            record = dict(zip(self._columns, record, strict=False))
        if not (isinstance(record, dict) and self._fields):
            return b""
        given = (self._job.scope_values or {}) | record
        texts = {field.name: field.text_in(given) for field in self._fields}
        # A key cannot be made of a text that is blank, too long or no valid Unicode.
        with suppress(Unstorable, TypeError, UnicodeError):
            if self._job.table:
                return key_of_texts(list(texts.values()))
            attributes = {name: {"S": text} for name, text in texts.items()}
            return key_of_texts(list(own_table_key(self._job.scope, list(texts), attributes)))
        return b""
