"""Defines the command `erase`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from bucketload.cli.commands.change_jobs import Yes, ask
from bucketload.cli.options import AsJson
from bucketload.cli.output.terminal import print_json, print_line, say
from bucketload.cli.stack_options import ChosenStack


def erase(
    stack: ChosenStack,
    feed: Annotated[str, Argument(help="The feed's name or prefix, or a scope's own prefix.")],
    key: Annotated[str, Argument(help="The value of the feed's key field, as it is stored.")],
    second_key: Annotated[str | None, Argument(help="The second value, if the key has two fields.")] = None,
    *,
    yes: Yes = False,
    lift: Annotated[bool, Option("--lift", help="Let an erased key load again.")] = False,
    reason: Annotated[str | None, Option(help="Why. It is kept for good, so do not name the person.")] = None,
    as_json: AsJson = False,
) -> None:
    """Delete an item for good, keep it out of later loads and undos, and list where copies remain. It asks first."""
    values = [key] if second_key is None else [key, second_key]
    if not yes:
        named = f"{', '.join(map(repr, values))} of {feed!r}"
        if not lift and stack.get(feed, *values) is None:
            say("The table has no such item now. Its key would still be kept out.")
        question = f"Let {named} load again?" if lift else f"Erase {named}? That cannot be undone."
        ask(question, command="erase ...", otherwise="nothing was changed")
    erasure = stack.erase(feed, *values, lift=lift, reason=reason)
    if as_json:
        copies = [asdict(copy) | {"until": copy.until and copy.until.isoformat()} for copy in erasure.copies]
        print_json(asdict(erasure) | {"copies": copies})
        return
    if lift:
        print_line("The key may load again. The item comes back with the next file that has it.")
        return
    found = "The item is deleted" if erasure.deleted else "The table had no such item"
    print_line(f"{found}, and its key is kept out. Digest: {erasure.digest}")
    print_line(f"Jobs whose differences or rejects were cleaned: {len(erasure.cleaned):,}")
    print_line("Copies may remain:")
    for copy in erasure.copies:
        until = f"until {copy.until:%Y-%m-%d}" if copy.until else "no expiry"
        print_line(f"  {copy.holds:<6}  {until:<16}  {copy.what}: {copy.where}")
    if erasure.running:
        say(f"Running now: job {', '.join(erasure.running)}. If a worker of it dies, erase again once it has ended.")
