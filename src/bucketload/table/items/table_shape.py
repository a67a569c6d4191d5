"""Describes an existing table, as far as that is needed to write to it."""

from collections.abc import Mapping
from typing import Any, Literal

from bucketload.frozen import Frozen

MAX_KEY_BYTES = {"HASH": 2048, "RANGE": 1024}


class KeyAttribute(Frozen):
    """An attribute that is a key of the table or of one of its indexes."""

    name: str
    type: Literal["S", "N", "B"]
    max_bytes: int


class Index(Frozen):
    """A global or local secondary index of the table."""

    name: str
    keys: tuple[str, ...]
    projects_all: bool


class TableShape(Frozen):
    """The keys, the indexes and the TTL attribute of an existing table."""

    name: str
    # The partition key, and the sort key if there is one.
    keys: tuple[KeyAttribute, ...]
    # Attributes that only indexes have as keys.
    index_keys: tuple[KeyAttribute, ...] = ()
    indexes: tuple[Index, ...] = ()
    ttl: str | None = None

    @classmethod
    def of(cls, table: Mapping[str, Any], time_to_live: Mapping[str, Any]) -> "TableShape":
        """Makes a shape from what DescribeTable and DescribeTimeToLive return."""
        types = {found["AttributeName"]: found["AttributeType"] for found in table["AttributeDefinitions"]}
        indexes = [*table.get("GlobalSecondaryIndexes", []), *table.get("LocalSecondaryIndexes", [])]
        limits: dict[str, int] = {}
        for holder in (table, *indexes):
            for key in sorted(holder["KeySchema"], key=lambda key: key["KeyType"]):
                limit = MAX_KEY_BYTES[key["KeyType"]]
                limits[key["AttributeName"]] = min(limit, limits.get(key["AttributeName"], limit))
        attributes = [KeyAttribute(name=name, type=types[name], max_bytes=limit) for name, limit in limits.items()]
        own = len(table["KeySchema"])
        expiring = time_to_live.get("TimeToLiveStatus") in ("ENABLED", "ENABLING")
        return cls(
            name=table["TableName"],
            keys=tuple(attributes[:own]),
            index_keys=tuple(attributes[own:]),
            indexes=tuple(
                Index(
                    name=index["IndexName"],
                    keys=tuple(key["AttributeName"] for key in index["KeySchema"]),
                    projects_all=index["Projection"]["ProjectionType"] == "ALL",
                )
                for index in indexes
            ),
            ttl=time_to_live["AttributeName"] if expiring else None,
        )

    @property
    def key_names(self) -> tuple[str, ...]:
        return tuple(key.name for key in self.keys)
