"""Works out which item a rejected record was meant for, from the columns that are named like the key's fields.

It goes by the terms that were stored with the job, since a command does not have the feed's model.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from bucketload.feeds.model.terms import Terms
from bucketload.feeds.values.blanks import unwrapped
from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.job import Job
from bucketload.reading.names import fold
from bucketload.table.items.attributes import Unstorable, plain_number
from bucketload.table.items.changes import own_table_key
from bucketload.table.items.keys import key_of_texts

_NUMBER_TYPES = {"int", "float", "decimal"}
# DynamoDB's numbers have at most 38 digits.
_NUMBER = re.compile(r"[-+]?\d{1,38}(\.\d{0,38})?")


class _KeyField(NamedTuple):
    """One field of a key, with the folded names of the columns that can hold it and the facts of its type."""

    name: str
    spellings: set[str]
    facts: set[str]

    @classmethod
    def of(cls, name: str, terms: Terms | None, *, is_number: bool) -> "_KeyField":
        described = (text for field, text in (terms.fields if terms else {}).items() if field.endswith(f".{name}"))
        alias, _, facts = next(described, "").rpartition(": ")
        # Several aliases are stored as the text of a list.
        aliases = re.findall(r"'([^']+)'", alias) if alias.startswith("[") else [alias or name]
        return cls(name, set(map(fold, [name, *aliases])), {*facts.split(), *["decimal"] * is_number})

    def text_in(self, record: Mapping[str, Any]) -> str:
        """Returns the field's value as a key spells it, or "" if the record has none."""
        value = next((value for name, value in record.items() if fold(name) in self.spellings), None)
        text = "" if value is None else unwrapped(str(value).strip())
        if (self.facts & _NUMBER_TYPES or not isinstance(value, str)) and _NUMBER.fullmatch(text):
            return plain_number(Decimal(text))
        return text.lower() if "to_lower" in self.facts else text.upper() if "to_upper" in self.facts else text


class RejectKeys:
    """Finds the keys of one job's rejects."""

    def __init__(self, job: Job, plan: FilePlan) -> None:
        self._job, self._columns = job, plan.layout.columns or ()
        own = [(name, "S") for name in plan.terms.key] if plan.terms else []
        keys = [(key.name, key.type) for key in job.table.keys] if job.table else own
        self._fields = [_KeyField.of(name, plan.terms, is_number=kind == "N") for name, kind in keys]

    def of(self, record: object) -> bytes:
        """Returns the key of a record or of a row's cells, or an empty key if they do not show one."""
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
