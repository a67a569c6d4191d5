"""A table that AWS DMS copies to one folder: its full-load files, and its change files, which are wider."""

from datetime import UTC, datetime
from functools import partial
from typing import Literal

from pydantic import BaseModel

from bucketload import Delete, Feed


class Customer(BaseModel):
    """The columns of the source table."""

    id: int
    name: str | None = None
    city: str | None = None


class Loaded(Customer):
    """A row of the full load. It counts as older than every change, since its file has only the time of transfer."""

    op: Literal["I"] = "I"
    changed_at: datetime = datetime(1970, 1, 1, tzinfo=UTC)


class Changed(Customer):
    """A row of a change file, with the time of its commit."""

    op: Literal["I", "U", "D"]
    changed_at: datetime


def apply(row: Loaded | Changed) -> Delete | dict[str, object]:
    key = {"PK": f"CUSTOMER#{row.id}", "SK": "META"}
    return Delete(key) if row.op == "D" else {**key, "name": row.name, "city": row.city}


COLUMNS = ["id", "name", "city"]
customers = partial(
    Feed,
    prefix="dms/sales/customers/",
    handler=apply,
    table="shop",
    mode="replace",
    order_by="changed_at",
    deletes=True,
    nulls=["NULL"],
)
FEEDS = [
    customers(name="customers-load", pattern="LOAD*", model=Loaded, columns=["transferred_at", *COLUMNS]),
    # A delete may hold only the key. Any other short row has lost a column, and is rejected.
    customers(name="customers-changes", model=Changed, columns=["op", "changed_at", *COLUMNS], short_rows="D,.*"),
]
