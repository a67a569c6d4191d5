"""Lists and sums up a job's changes. A load's are what its review found, and an undo's are what it wrote."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from bucketload import exact_json
from bucketload.client.changes import explaining_expiry, judgement_of
from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import StackError
from bucketload.ledger.job import Job
from bucketload.ledger.review.changes import ItemChange, examples, listed_changes
from bucketload.ledger.undo import keeps_values, restored_items


class ChangeSummary(NamedTuple):
    """A job's changes in short.

    Args:
        items: The number of items for each kind of change that the job has.
        fields: The number of items in which each field changes. For a load, only the fields that change most.
        examples: A few changes of each of those kinds.
    """

    items: dict[str, int]
    fields: dict[str, int]
    examples: dict[str, list[ItemChange]]


class ChangesNotKept(StackError):
    """The error for an undo that has kept no values of the items that it wrote."""


def changes_of(stack: DeployedStack, job: Job) -> Iterator[ItemChange]:
    """Returns the job's changes. If it has none to show, this raises `StackError` before any is read."""
    if (route := stack.route(job)).has_records:
        judgement_of(route)
        found = listed_changes(stack.ledger, stack.store, job)
    elif keeps_values(stack.ledger, job):
        found = restored_items(stack.ledger, stack.store, job)
    else:
        raise ChangesNotKept(
            f"job {job.id} has kept no values of the items that it wrote: it undid a load without a review, "
            "or an older release ran it. `changes --spared` lists what it spared"
        )

    def unless_expired() -> Iterator[ItemChange]:
        with explaining_expiry(job, stack.ledger.retention):
            yield from found

    return unless_expired()


def summary_of(stack: DeployedStack, job: Job, each: int) -> ChangeSummary:
    """Returns the counts, and up to `each` examples of every kind. Only an undo's changes are all read for that."""
    if not (route := stack.route(job)).has_records:
        return _counted(changes_of(stack, job), each)
    judgement = judgement_of(route)
    counts = judgement.changes.model_dump(exclude={"fields"}) | {"kept": judgement.kept}
    with explaining_expiry(job, stack.ledger.retention):
        found = examples(stack.ledger, stack.store, job, each)
    return ChangeSummary({kind: items for kind, items in counts.items() if items}, judgement.changes.fields, found)


def _counted(changes: Iterable[ItemChange], each: int) -> ChangeSummary:
    items, fields, found = Counter[str](), Counter[str](), dict[str, list[ItemChange]]()
    for change in changes:
        items[change.change] += 1
        if items[change.change] <= each:
            found.setdefault(change.change, []).append(change)
        if change.change == "changed":
            fields.update(changed_fields(change))
    return ChangeSummary(dict(sorted(items.items())), dict(fields), dict(sorted(found.items())))


def changed_fields(change: ItemChange) -> list[str]:
    """Returns the sorted names of the fields that differ between before and after, apart from the key's."""
    # The values are compared as JSON, since to Python true equals 1.
    old, new = field_texts(change.before or {}), field_texts(change.after or {})
    return sorted(name for name in old | new if old.get(name) != new.get(name) and name not in change.key)


def field_texts(item: Mapping[str, Any]) -> dict[str, str]:
    """Returns each field's value as JSON, in which equal values have equal texts."""
    return {name: exact_json.dumps(_in_order(value), ascii_only=False) for name, value in item.items()}


def _in_order(value: Any) -> Any:
    """Sorts the names of every map in a value, because DynamoDB gives them in any order."""
    if isinstance(value, dict):
        return {name: _in_order(value[name]) for name in sorted(value)}
    return list(map(_in_order, value)) if isinstance(value, list) else value
