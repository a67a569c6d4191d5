"""Two feeds with readers of their own: bank statements in OFX, and the output of mongoexport."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, BinaryIO

from pydantic import BaseModel

from bucketload import Feed, Unreadable

# OFX 1 leaves out the end tags of values, and OFX 2 has them. This finds a tag and the text after it in both.
OFX_TAG = re.compile(r"<(/?[\w.]+)>((?:<!\[CDATA\[.*?\]\]>|[^<])*)", re.DOTALL)
OFX_NAMES = {"FITID": "id", "TRNTYPE": "type", "DTPOSTED": "posted", "TRNAMT": "amount", "NAME": "name", "MEMO": "memo"}


def ofx_tags(stream: BinaryIO) -> Iterator[tuple[str, str]]:
    """Yields each tag of a statement with its text. A statement is small, so it is read whole."""
    content = stream.read()
    text = content.decode("cp1252" if re.search(rb"ENCODING:USASCII|windows-1252", content[:500]) else "utf-8")
    if not text.rstrip().endswith("</OFX>"):
        raise Unreadable("the statement does not end with </OFX>. Download it again")
    for name, value in OFX_TAG.findall(text):
        literal = re.fullmatch(r"<!\[CDATA\[(.*)\]\]>", value.strip(), re.DOTALL)
        yield name, literal[1] if literal else html.unescape(value.strip())


def read_ofx(stream: BinaryIO) -> Iterator[dict[str, Any]]:
    account, record = None, None
    for name, value in ofx_tags(stream):
        if name == "STMTTRN":
            record = {"account": account}
        elif record is None:
            account = value if name == "ACCTID" else account
        elif name == "/STMTTRN":
            yield record
            record = None
        elif name in OFX_NAMES:
            record[OFX_NAMES[name]] = value[:8] if name == "DTPOSTED" else value


class Transaction(BaseModel):
    account: str
    id: str
    type: str
    posted: date
    amount: Decimal
    name: str | None = None
    memo: str | None = None


statements = Feed(prefix="statements/", reader=read_ofx, model=Transaction, key=("account", "id"))


def mongo_date(value: str | int) -> datetime:
    if isinstance(value, str):
        return datetime.fromisoformat(value)
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=value)


MONGO_TYPES: dict[str, Callable[[Any], Any]] = {
    "$oid": str,
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": Decimal,
    "$numberDecimal": Decimal,
    "$date": mongo_date,
    "$binary": lambda value: base64.b64decode(value["base64"]),
}


def plain_value(members: dict[str, Any]) -> Any:
    """Returns 5 for {"$numberLong": "5"}, and likewise for MongoDB's other types. Any other object stays as it is."""
    name = next(iter(members), "")
    return MONGO_TYPES[name](members[name]) if len(members) == 1 and name in MONGO_TYPES else members


def read_mongoexport(stream: BinaryIO) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(stream, 1):
        try:
            document = json.loads(line, object_hook=plain_value, parse_float=Decimal)
        except json.JSONDecodeError:
            raise Unreadable(f"line {number} is not a whole document. Export the collection again") from None
        yield {"id": document.pop("_id", None), **document}


customers = Feed(prefix="customers/", reader=read_mongoexport, key="id")

FEEDS = [statements, customers]
