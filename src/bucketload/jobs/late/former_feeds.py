"""Makes scopes of the plain feeds that a feed with placeholders has replaced, so that their deadlines go on."""

from collections.abc import Sequence

from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.scopes.deadlines import DeployedFeed, has_history, is_retired
from bucketload.ledger.scopes.known_scopes import add_scope, known_scope
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.scopes.summaries import store_with_loads
from bucketload.observe import logger
from bucketload.reading import Unreadable

# A check takes this many, at about ten requests each, so that it ends in its function's time. The next takes the rest.
FEEDS_A_CHECK = 500


def replaced_by(definitions: Sequence[DeployedFeed], former: DeployedFeed) -> DeployedFeed | None:
    """Returns the feed with placeholders that has a scope with the former feed's label."""
    return None if former.has_scopes else next((one for one in definitions if one.scope_values(former.name)), None)


def list_as_scope(table: LedgerTable, definition: DeployedFeed, former: DeployedFeed, now: float) -> None:
    """Adds a former feed to the list of scopes, unless it never had a file or was retired. It can be repeated."""
    feed, history = definition.as_feed().for_label(former.name), Scope(table, former.name)
    if feed is None or not has_history(history) or is_retired(history):
        return
    try:
        add_scope(table, feed, now)
    except Unreadable:
        # Its name is too like another's, or the list is full. Its next file is refused with that reason.
        logger.warning("A former feed cannot become a scope", feed=former.name)
        return
    kept = {"since": former.since, "alarmed": former.alarmed} if definition.has_schedule_of(former) else {}
    while scope := known_scope(table, feed):
        held = tuple(dict.fromkeys([*scope.held, *history.held()]))
        if store_with_loads(table, feed, definition, scope.but(held=held, **kept)):
            return
