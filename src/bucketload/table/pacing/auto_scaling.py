"""Asks Application Auto Scaling how it manages a provisioned table's writes or reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.table.pacing.budget import Scalings
from bucketload.table.pacing.capacity import CapacitySide, Scaling

if TYPE_CHECKING:
    from bucketload.aws import Aws


def describe_scaling(aws: Aws, described: Mapping[str, Any], side: CapacitySide) -> Scalings | None:
    """Returns the auto scaling of a table and of its indexes, or None if AWS does not tell."""
    table = f"table/{described['TableName']}"
    names: dict[str, str | None] = {table: None}
    for index in side.indexes(described):
        names[f"{table}/index/{index['IndexName']}"] = index["IndexName"]
    scalings, dimension = {}, f":{side.name}CapacityUnits"
    try:
        for scalable in _listed(aws, "describe_scalable_targets", "ScalableTargets", ResourceIds=list(names)):
            if scalable["ScalableDimension"].endswith(dimension) and (target := _target(aws, scalable)):
                suspended = scalable.get("SuspendedState", {}).get("DynamicScalingOutSuspended")
                scalings[names[scalable["ResourceId"]]] = Scaling(target, 0 if suspended else scalable["MaxCapacity"])
    except (ClientError, BotoCoreError):
        return None
    return scalings


def _target(aws: Aws, scalable: Mapping[str, Any]) -> float | None:
    """Returns the share of the capacity that auto scaling keeps in use, or None if it only follows a schedule."""
    which = {name: scalable[name] for name in ("ResourceId", "ScalableDimension")}
    percents = (
        policy["TargetTrackingScalingPolicyConfiguration"]["TargetValue"]
        for policy in _listed(aws, "describe_scaling_policies", "ScalingPolicies", **which)
        if policy["PolicyType"] == "TargetTrackingScaling"
    )
    return max((percent / 100 for percent in percents), default=None)


def _listed(aws: Aws, operation: str, field: str, **request: Any) -> list[Any]:
    pages = aws.auto_scaling.get_paginator(operation).paginate(ServiceNamespace="dynamodb", **request)
    return [entry for page in pages for entry in page.get(field, [])]
