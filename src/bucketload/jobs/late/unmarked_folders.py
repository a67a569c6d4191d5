"""Tells people of parts for which no marker has come."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from bucketload.jobs.ending.publishing import tell
from bucketload.jobs.services import Services
from bucketload.ledger.folders.waiting_parts import (
    EVENT_LAG_SECONDS,
    WaitingFolder,
    forget_parts,
    note_told,
    waiting_folders,
    was_listed,
)
from bucketload.ledger.scopes.deadlines import DeployedFeed

WAIT_HOURS, FOLDERS_NAMED = 6, 20
# A check takes this many folders, so that it ends in its function's time. The next one takes the rest.
FOLDERS_A_CHECK = 1000


def check_folders(services: Services, definitions: Sequence[DeployedFeed], topic_arn: str, stack: str) -> None:
    """Sends one message for each feed, since it can have thousands of scopes or partitions. A crash can repeat it."""
    table, due = services.ledger.table, services.now() - WAIT_HOURS * 3600
    overdue = (folder for folder in waiting_folders(table) if folder.second < due and not folder.told)
    unmarked: dict[str, list[WaitingFolder]] = defaultdict(list)
    for folder in islice(overdue, FOLDERS_A_CHECK):
        if was_listed(table, folder.spellings, folder.second - EVENT_LAG_SECONDS):
            forget_parts(table, folder)
        else:
            feed = next((one.name for one in definitions if one.scope_values(folder.feed)), folder.feed)
            unmarked[feed].append(folder)
    for feed, folders in unmarked.items():
        tell(services.aws, topic_arn, "unmarked", feed, feed, _message(feed, folders, stack))
        for folder in folders:
            note_told(table, folder)


def _message(feed: str, folders: list[WaitingFolder], stack: str) -> str:
    names = sorted(repr(folder.spellings[0]) for folder in folders)
    more = [f"and {len(names) - FOLDERS_NAMED:,} more"] if len(names) > FOLDERS_NAMED else []
    lines = [
        f"The feed {feed!r} of the stack {stack} has parts that no job has taken for {WAIT_HOURS} hours, in:",
        *names[:FOLDERS_NAMED],
        *more,
        "If the folder is whole, write its _SUCCESS or its manifest. If that is there and is newer than the parts, "
        "`bucketload jobs --feed FEED` shows whether it was refused, and `bucketload sweep` finds a lost event.",
    ]
    return "\n".join(lines)
