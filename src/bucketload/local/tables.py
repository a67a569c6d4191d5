"""Creates empty copies of existing tables, to try feeds against."""

from collections.abc import Mapping
from typing import Any

from bucketload.aws import Aws


def create_like(aws: Aws, table: Mapping[str, Any], ttl: str | None) -> str:
    """Creates an empty table from another table's description, and returns its ARN."""
    provisioned = bool(table.get("ProvisionedThroughput", {}).get("WriteCapacityUnits"))

    def copy(holder: Mapping[str, Any], *names: str) -> dict[str, Any]:
        copied = {name: holder[name] for name in names}
        copied |= {name: holder[name] for name in ["OnDemandThroughput"] if name in holder}
        if provisioned and (units := holder.get("ProvisionedThroughput")):
            copied["ProvisionedThroughput"] = {
                name: units[name] for name in ("ReadCapacityUnits", "WriteCapacityUnits")
            }
        return copied

    request = copy(table, "TableName", "KeySchema", "AttributeDefinitions")
    for kind in ("GlobalSecondaryIndexes", "LocalSecondaryIndexes"):
        if table.get(kind):
            request[kind] = [copy(index, "IndexName", "KeySchema", "Projection") for index in table[kind]]
    created = aws.dynamodb.create_table(BillingMode="PROVISIONED" if provisioned else "PAY_PER_REQUEST", **request)
    if ttl:
        specification: Any = {"Enabled": True, "AttributeName": ttl}
        aws.dynamodb.update_time_to_live(TableName=table["TableName"], TimeToLiveSpecification=specification)
    return created["TableDescription"]["TableArn"]
