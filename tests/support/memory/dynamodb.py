"""DynamoDB in memory, behind both botocore's client and bucketload's own requests."""

import math
import threading
from base64 import b64encode
from types import SimpleNamespace
from zlib import crc32

import orjson
from botocore import xform_name
from botocore.exceptions import ClientError

from bucketload.table.requests.connections import ReplyTooLarge
from tests.support.gate import item_size, write_units
from tests.support.memory.expressions import Invalid, check_placeholders, comparable, holds, updated


def client_error(code, operation, status=400, message="", **more):
    response = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}, **more}
    return ClientError(response, operation)


def key_names(holder):
    return [part["AttributeName"] for part in sorted(holder["KeySchema"], key=lambda part: part["KeyType"])]


class Table:
    def __init__(self, description, ttl):
        self.description, self.ttl, self.key_names = description, ttl, key_names(description)
        self.items = {}
        # A scan's page ends at this size, and `segment_of(key, segments)` shares out the items.
        self.page_bytes, self.segment_of = 1 << 20, lambda key, segments: crc32(str(key[0]).encode()) % segments
        self.described_size = {}

    def update_size(self):
        """DynamoDB does this about every six hours."""
        size = sum(map(item_size, self.items.values()))
        self.described_size = {"ItemCount": len(self.items), "TableSizeBytes": size}

    def check_key_types(self, item):
        """DynamoDB refuses an item in which a key of the table or of an index has another type than was declared."""
        for declared in self.description["AttributeDefinitions"]:
            name, kind = declared["AttributeName"], declared["AttributeType"]
            if name in item and kind not in item[name]:
                raise Invalid(f"Type mismatch for key {name}. Expected: {kind} Actual: {next(iter(item[name]))}")

    def key(self, item):
        """botocore's client takes a binary value as bytes, and the table holds it in base64."""
        values = (item[name] for name in self.key_names)
        sent = ({"B": b64encode(one["B"]).decode()} if isinstance(one.get("B"), bytes) else one for one in values)
        return tuple(comparable(one)[1] for one in sent)


class MemoryDynamoDb:
    """`around(operation, request, apply)` gets each call, and can make it go wrong."""

    def __init__(self, around):
        self.tables, self._around, self._lock = {}, around, threading.RLock()

    def through(self, around):
        """Another client for the same tables."""
        client = MemoryDynamoDb(around)
        client.tables, client._lock = self.tables, self._lock
        return client

    def create_table(self, ttl=None, **description):
        self.tables[description["TableName"]] = Table(description, ttl)

    def call(self, operation, request):
        """As `Wire.call`: bytes become base64."""
        return self._call(xform_name(operation), orjson.loads(orjson.dumps(request, lambda b: b64encode(b).decode())))

    def read(self, operation, request, take, most_bytes=0):
        """As `Wire.read`."""
        reply = self.call(operation, request)
        size = len(orjson.dumps(reply))
        if most_bytes and size > most_bytes:
            raise ReplyTooLarge(size)
        return take(reply, size)

    def sparingly(self, work):
        return work()

    def __getattr__(self, operation):
        getattr(type(self), f"_{operation}")
        return lambda **request: self._call(operation, request)

    def get_paginator(self, operation):
        return SimpleNamespace(paginate=lambda **request: [self._call(operation, request)])

    def _call(self, operation, request):
        def apply(request=request):
            with self._lock:
                try:
                    check_placeholders(request)
                    return getattr(self, f"_{operation}")(request)
                except Invalid as error:
                    raise client_error("ValidationException", operation, message=str(error)) from None

        return self._around(operation, request, apply)

    def _table(self, name):
        if name not in self.tables:
            raise client_error("ResourceNotFoundException", "any")
        return self.tables[name]

    def _describe_table(self, request):
        table = self._table(request["TableName"])
        return {"Table": table.description | {"ItemCount": len(table.items)} | table.described_size}

    def _describe_time_to_live(self, request):
        ttl = self._table(request["TableName"]).ttl
        return {"TimeToLiveDescription": {"TimeToLiveStatus": "ENABLED", "AttributeName": ttl} if ttl else {}}

    def _get_item(self, request):
        table = self._table(request["TableName"])
        item = table.items.get(table.key(request["Key"]))
        return {"Item": item} if item else {}

    def _put_item(self, request):
        return self._write(request, request["Item"], lambda _: request["Item"])

    def _update_item(self, request):
        return self._write(request, request["Key"], lambda old: updated(old or request["Key"], request))

    def _delete_item(self, request):
        return self._write(request, request["Key"], lambda _: {})

    def _write(self, request, keyed, change):
        table = self._table(request["TableName"])
        key = table.key(keyed)
        old = table.items.get(key, {})
        if not holds(request.get("ConditionExpression"), old, request):
            shown = {"Item": old} if old and request.get("ReturnValuesOnConditionCheckFailure") == "ALL_OLD" else {}
            raise client_error("ConditionalCheckFailedException", "write", **shown)
        if item_size(new := change(old)) > 400 * 1024:
            raise Invalid("Item size has exceeded the maximum allowed size")
        table.check_key_types(new)
        if new:
            table.items[key] = new
        else:
            table.items.pop(key, None)
        returned = {"ALL_OLD": old, "ALL_NEW": new}.get(request.get("ReturnValues"))
        reply = {"Attributes": returned} if returned else {}
        if "ReturnConsumedCapacity" in request:
            reply["ConsumedCapacity"] = {"CapacityUnits": max(write_units(old), write_units(new))}
        return reply

    def _batch_write_item(self, request):
        ((name, puts),) = request["RequestItems"].items()
        if keys := [put["DeleteRequest"]["Key"] for put in puts if "DeleteRequest" in put]:
            for key in keys:
                self._delete_item({"TableName": name, "Key": key})
            return {"UnprocessedItems": {}, "ConsumedCapacity": [{"CapacityUnits": len(keys)}]}
        items = [put["PutRequest"]["Item"] for put in puts]
        if len({self._table(name).key(item) for item in items}) < len(items) or len(items) > 25:
            raise Invalid("Provided list of item keys contains duplicates, or is too long")
        # One such item fails the whole batch, before any is written.
        for item in items:
            self._table(name).check_key_types(item)
        for item in items:
            self._put_item({"TableName": name, "Item": item})
        return {"UnprocessedItems": {}, "ConsumedCapacity": [{"CapacityUnits": sum(map(write_units, items))}]}

    def _batch_get_item(self, request):
        ((name, wanted),) = request["RequestItems"].items()
        table = self._table(name)
        keys = [table.key(key) for key in wanted["Keys"]]
        if len(set(keys)) < len(keys) or len(keys) > 100:
            raise Invalid("Provided list of item keys contains duplicates, or is too long")
        found = [table.items[key] for key in reversed(keys) if key in table.items]
        reply = {"Responses": {name: found}, "UnprocessedKeys": {}}
        if "ReturnConsumedCapacity" in request:
            blocks = sum(math.ceil(item_size(item) / 4096) for item in found) + len(keys) - len(found)
            reply["ConsumedCapacity"] = [{"CapacityUnits": blocks if wanted.get("ConsistentRead") else blocks / 2}]
        return reply

    def _query(self, request):
        table = self._table(request["TableName"])
        indexes = {index["IndexName"]: index for index in table.description.get("GlobalSecondaryIndexes", [])}
        names = key_names(indexes.get(request.get("IndexName"), table.description))
        condition = request["KeyConditionExpression"]
        items = [item for item in table.items.values() if names[-1] in item and holds(condition, item, request)]
        items.sort(key=lambda item: comparable(item[names[-1]]), reverse=not request.get("ScanIndexForward", True))
        return {"Items": items}

    def _scan(self, request):
        table = self._table(request["TableName"])
        if "ReturnConsumedCapacity" not in request:
            # The paginator reads only one page.
            assert request.get("TotalSegments", 1) == 1
            return {"Items": self._filtered(table.items.values(), request)}
        segment, segments = request.get("Segment", 0), request.get("TotalSegments", 1)
        after = table.key(request["ExclusiveStartKey"]) if "ExclusiveStartKey" in request else ()
        items, size, reply = [], 0, {}
        for key in (key for key in sorted(table.items) if key > after and table.segment_of(key, segments) == segment):
            items.append(item := table.items[key])
            size += item_size(item)
            if size >= table.page_bytes or len(items) == request.get("Limit"):
                reply["LastEvaluatedKey"] = {name: item[name] for name in table.key_names}
                break
        units = max(math.ceil(size / 4096), 1) / (1 if request.get("ConsistentRead") else 2)
        return reply | {"Items": self._filtered(items, request), "ConsumedCapacity": {"CapacityUnits": units}}

    def _filtered(self, items, request):
        return [item for item in items if holds(request.get("FilterExpression"), item, request)]
