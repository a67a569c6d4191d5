"""Defines the command `bucketload backtest`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from bucketload.cli.exits import WrongUsage, exit_code
from bucketload.cli.options import AsJson, ConfigEnv, FeedsFile, Parameters, Prefix, Tables
from bucketload.cli.output.terminal import print_json, print_line

_NIGHTS = Argument(exists=True, dir_okay=False, help="The files, oldest first.", show_default=False)


def backtest(
    files: Annotated[list[Path], _NIGHTS],
    prefix: Prefix = "",
    feeds: FeedsFile = None,
    parameters: Parameters = None,
    tables: Tables = None,
    config_env: ConfigEnv = None,
    as_json: AsJson = False,
) -> None:
    """Take files as successive nights, offline, and say which would be held and why. It runs the feed's handler."""
    from bucketload.cli.local_project import LocalProject
    from bucketload.cli.object_keys import key_for
    from bucketload.records.feed_choice import feed_for
    from bucketload.testing.backtest import replay

    project, paths = LocalProject.of(feeds, parameters, tables, config_env), [file.resolve() for file in files]
    with project.user_code() as loaded:
        keys = [key_for(prefix, file.name) for file in files]
        feed = feed_for(loaded, keys[0])
        if not feed.reviewed:
            prefixes = [other_feed.prefix for other_feed in loaded if other_feed.reviewed]
            reviewed = ", ".join(prefixes) or "none: set snapshot or review on one"
            raise WrongUsage(f"no reviewed feed takes {keys[0]}, so nothing would be held. --prefix takes {reviewed}")
        if others := [key for key in keys if feed_for(loaded, key) != feed]:
            raise WrongUsage(f"{others[0]} and {keys[0]} are not files of one feed. Try one feed at a time")
        nights = list(replay(feed, project.setting_for(feed, loaded).table, paths))

    # Files of one name, such as those in a folder for each day, are shown by their paths.
    names_differ = len({file.name for file in files}) == len(files)
    shown = {path: file.name if names_differ else str(file) for path, file in zip(paths, files, strict=True)}
    width = max(map(len, shown.values()))
    for night in nights:
        if as_json:
            print_json({"file": str(night.file), "status": night.status, "reasons": night.reasons, **night.counts})
            continue
        counts = ", ".join(f"{count:,} {name}" for name, count in night.counts.items() if count)
        print_line(f"{shown[night.file]:{width}}  {night.status:9}  {counts}".rstrip(), "yellow" * bool(night.reasons))
        for reason in night.reasons:
            print_line(f"    {reason}")
    if not as_json:
        held, refused, failed = (sum(night.status == one for night in nights) for one in ("held", "refused", "failed"))
        failing = f", and {failed:,} would fail" if failed else ""
        print_line(f"Of {len(nights):,} files, {held:,} would be held and {refused:,} refused{failing}.")
        if held:
            print_line("Each held file was taken as approved. Leave out those that you would have cancelled.")
    raise Exit(exit_code(night.status for night in nights))
