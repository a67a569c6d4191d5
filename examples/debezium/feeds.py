"""Debezium's change events from PostgreSQL, as JSON Lines, with or without `schema` and `payload` around them."""

from typing import Any, Literal

from pydantic import BaseModel, model_validator

from bucketload import Delete, Feed, Reject

# Debezium writes this in place of a large value that an update did not change.
UNAVAILABLE = "__debezium_unavailable_value"


class Customer(BaseModel):
    id: int
    city: str | None = None


class Source(BaseModel):
    lsn: int


class Event(BaseModel):
    op: Literal["c", "u", "d", "r"]
    before: Customer | None
    after: Customer | None
    source: Source

    @model_validator(mode="before")
    @classmethod
    def unwrap(cls, event: dict[str, Any]) -> Any:
        return event.get("payload", event)


def apply(event: Event) -> Delete | dict[str, object]:
    row = event.before if event.op == "d" else event.after
    if row is None:
        raise Reject("the event holds no row")
    key = {"PK": f"CUSTOMER#{row.id}", "SK": "META"}
    if event.op == "d":
        return Delete(key)
    if lacking := [name for name, value in row if value == UNAVAILABLE]:
        raise Reject(f"the event has no value for {lacking[0]}. Set REPLICA IDENTITY FULL on the source table")
    return {**key, "city": row.city}


FEEDS = [
    Feed(
        prefix="debezium/",
        model=Event,
        extra_columns=["payload"],
        optional_columns=["before", "after"],
        handler=apply,
        table="shop",
        mode="replace",
        order_by="source.lsn",
        deletes=True,
    )
]
