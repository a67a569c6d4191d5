"""The cost of the steps between a job's Maps. No worker counts it, so it is worked out from which Maps have run."""

from bucketload.cost.usage import Usage

# A call that waits for the turn, plans the shards or judges the changes is priced as an invocation of this length.
STEP_SECONDS = 1
# A run whose turn is not free also has the task that waits, a second call to plan the shards, and a second choice.
WAIT_FOR_TURN = Usage(worker_seconds=2 * STEP_SECONDS, invocations=2, transitions=3)
# A run that regroups also has that Map with its manifest, a second call to plan the shards, and two more choices.
_REGROUPING = Usage(worker_seconds=STEP_SECONDS, invocations=1, transitions=4, puts=1, gets=1)
# It then always asks for its turn with a task, if it needs one.
_TURN_TASK = Usage(worker_seconds=STEP_SECONDS, invocations=1, transitions=1)
# With fewer objects or fewer shards than this, Compare's requests take less time than regrouping would.
FEWEST_TO_REGROUP = 200


def is_worth_regrouping(count: int) -> bool:
    return count >= FEWEST_TO_REGROUP


def usage_around_regrouping(*, takes_turn: bool) -> Usage:
    """Returns what a run that regroups takes beyond `usage_between_maps` and beyond its tasks."""
    return _REGROUPING + _TURN_TASK if takes_turn else _REGROUPING


def usage_between_maps(
    applied: int, compared: int = 0, objects: int = 0, *, evaluates: bool = False, takes_turn: bool = False
) -> Usage:
    """Returns what one run of a reviewed job or an undo takes beyond a direct run, which has only one Map.

    `compared` and `applied` are the numbers of tasks in Compare and in Apply, or 0 if that Map has not run.
    `objects` is the number of objects that Evaluate has stored.
    """
    judges = bool(compared)
    maps = evaluates + judges + bool(applied)
    calls = 1 + judges
    return Usage(
        worker_seconds=calls * STEP_SECONDS,
        invocations=calls,
        # Beside the calls and the Maps, there is a choice after each call. A lone task takes the place of its Map.
        transitions=2 * calls + maps - 1,
        # Each Map has a manifest, and each shard has a plan. A snapshot's index is also listed and named.
        puts=maps - 1 + compared + 2 * (judges and takes_turn),
        # The steps read the start of each object, each shard's findings, and each shard's writes.
        gets=maps - 1 + judges * objects + compared + applied,
    )
