"""Defines the commands that show one item: `get` and `why`."""

from bucketload.cli.exits import Problem
from bucketload.cli.options import AsJson, ItemFeed, Key, SecondKey
from bucketload.cli.output.terminal import print_json
from bucketload.cli.stack_options import ChosenStack


def get(stack: ChosenStack, feed: ItemFeed, key: Key, second_key: SecondKey = None, as_json: AsJson = False) -> None:
    """Print one item as JSON, from whichever table its feed writes to."""
    from bucketload.client import no_such_item, unless_denied

    values = _values(key, second_key)
    if (item := stack.get(feed, *values)) is None:
        # Somebody who may read only the table cannot see the list of erased keys.
        with unless_denied():
            if stack.is_erased(feed, *values):
                raise Problem("the item with this key was erased. `bucketload audit` says who erased it, and when")
        raise Problem(no_such_item(feed, values))
    print_json(item)


def why(stack: ChosenStack, feed: ItemFeed, key: Key, second_key: SecondKey = None, as_json: AsJson = False) -> None:
    """Show the jobs that changed one item, newest first, each with its file, its line and the values."""
    from bucketload.cli.output.item_history import show_history

    show_history(stack.why(feed, *_values(key, second_key)), as_json)


def _values(key: str, second_key: str | None) -> list[str]:
    return [key] if second_key is None else [key, second_key]
