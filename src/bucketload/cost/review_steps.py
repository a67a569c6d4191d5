"""The cost of the steps between a job's Maps. No worker counts it, so it is worked out from which Maps have run."""

from bucketload.cost.usage import Usage

# A call that takes the turn, plans the shards or judges the changes is priced as a worker's invocation of this length.
STEP_SECONDS = 1


def usage_between_maps(
    applied: int, compared: int = 0, objects: int = 0, *, evaluates: bool = False, takes_turn: bool
) -> Usage:
    """Returns what one run of a reviewed job or an undo takes beyond a direct run, which has only one Map.

    `compared` and `applied` are the numbers of tasks in Compare and in Apply, or 0 if that Map has not run.
    `objects` is the number of objects that Evaluate has stored.
    """
    judges = bool(compared)
    maps = evaluates + judges + bool(applied)
    calls = takes_turn + 1 + judges
    return Usage(
        worker_seconds=calls * STEP_SECONDS,
        invocations=calls,
        # Beside the calls and the Maps, there is a choice before and after the shards, and one after the judgement.
        transitions=calls + maps - 1 + 2 + judges,
        # Each Map has a manifest, and each shard has a plan. A snapshot's index is also listed and named.
        puts=maps - 1 + compared + 2 * (judges and takes_turn),
        # The steps read the start of each object, each shard's findings, and each shard's writes.
        gets=maps - 1 + judges * objects + compared + applied,
    )
