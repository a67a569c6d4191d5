"""Defines the command `bucketload check`."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bucketload.cli.exits import NOT_LOADED, WrongUsage, exit_code
from bucketload.cli.options import AsJson, ConfigEnv, FeedsFile, Parameters, Prefix, Tables
from bucketload.cli.output.terminal import heading, out, print_json, print_line, say, short_json

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bucketload.cli.local_project import LocalProject
    from bucketload.feeds import Feed
    from bucketload.jobs.check.dry_run import DryRun

GROUPS_SHOWN = 10
ITEM_WIDTH = 600
NOT_COMPARED = (
    "This feed is reviewed, and there is no table here to compare with, so a load may yet be held. "
    "`bucketload preview` shows that, and what would change."
)
AS_A_FIRST_LOAD = (
    "The counts and the estimate take every record as new. "
    "A load of this snapshot writes only what differs, and deletes the items that the file lacks."
)


def check(
    file: Annotated[
        Path | None,
        Argument(exists=True, help="The file, or the folder of parts, to try. Without it, the settings are checked."),
    ] = None,
    prefix: Prefix = "",
    feeds: FeedsFile = None,
    run_handler: Annotated[bool, Option("--run-handler", help="Also run the handler, with its side effects.")] = False,
    parameters: Parameters = None,
    tables: Tables = None,
    config_env: ConfigEnv = None,
    as_json: AsJson = False,
) -> None:
    """Dry run, offline: the report that a load would give, with first items, rejects and repeated keys."""
    from bucketload.cli.local_project import LocalProject
    from bucketload.cli.object_keys import key_for
    from bucketload.cli.output.columns import show_columns
    from bucketload.cli.output.estimates import estimate_json, show_estimate
    from bucketload.cli.output.reports import show_line, show_report
    from bucketload.jobs.check.dry_run import dry_run
    from bucketload.jobs.check.local_objects import LocalObjects
    from bucketload.records.feed_choice import AS_IT_IS, feed_for

    project = LocalProject.of(feeds, parameters, tables, config_env)
    if file is None:
        if prefix or run_handler or parameters or tables or project.is_example:
            raise WrongUsage(
                "give a FILE to try. Without one, `check` reads a project's own src/feeds.py and samconfig.toml, "
                "and takes no --prefix, --run-handler, --parameter or --table"
            )
        _check_settings(project, config_env)
        return
    key = key_for(prefix, file.name)
    source: Path | LocalObjects = file.resolve()
    if file.is_dir():
        from bucketload.cli.files import local_files, not_a_folder_feed, only_marker

        files = local_files([file], prefix)
        key = only_marker(file, files)
        source = LocalObjects({one.key: one.path.resolve() for one in files}, key)
    with project.user_code() as loaded:
        feed = feed_for(loaded, key)
        if isinstance(source, LocalObjects) and not feed.folder:
            raise not_a_folder_feed(key)
        setting = replace(project.setting_for(feed, loaded), requires_feed=bool(prefix))
        found = dry_run(source, key, feed, setting, run_handler=run_handler, with_columns=not as_json)
    if found.report.status.complete:
        notes = (*found.report.notes, *[NOT_COMPARED] * feed.reviewed, *[AS_A_FIRST_LOAD] * feed.snapshot)
        found = replace(found, report=found.report.but(notes=notes))
    if as_json:
        details: dict[str, object] = {
            "sample": found.sample,
            "reject_groups": [
                {name: value for name, value in asdict(group).items() if name != "parts" or value}
                for group in found.reject_groups
            ],
            "repeated_keys": [repeated._asdict() for repeated in found.keys.repeated],
            "similar_keys": found.keys.similar,
            "hot_keys": [hot._asdict() for hot in found.keys.hot],
        }
        if found.quote:
            details["estimate"] = estimate_json(found.quote)
        print_json(found.report.model_dump(mode="json") | details)
    else:
        if found.profile and found.profile.records:
            show_columns(found.profile)
        show_report(found.report, as_json)
        if feed is not AS_IT_IS:
            show_line("feed", feed.label)
        elif loaded and not prefix:
            show_line("--prefix chooses one of", ", ".join(other.prefix for other in loaded))
        _show_details(found)
        if found.quote:
            out().print()
            show_estimate(found.quote)
    _stop_at_deploy_faults(project, loaded, config_env)
    raise Exit(exit_code([found.report.status]))


def _check_settings(project: LocalProject, config_env: str | None) -> None:
    environment = config_env or "default"
    with project.user_code() as loaded:
        labels = ", ".join(feed.label for feed in loaded) or "none"
    _stop_at_deploy_faults(project, loaded, environment)
    say(f"The settings of the environment {environment!r} suit the feeds: {labels}")


def _stop_at_deploy_faults(project: LocalProject, feeds: Sequence[Feed], environment: str | None) -> None:
    """Exits if a deploy would not work. Without an environment, a file can be tried before its table is allowed."""
    from bucketload.cli.project.dependencies import missing_dependencies
    from bucketload.cli.project.sam_config import architecture_mismatches, unlisted_tables

    faults = [*missing_dependencies(project.feeds), *architecture_mismatches()]
    if environment:
        faults += unlisted_tables(feeds, environment)
    for fault in faults:
        say(f"bucketload: {fault}")
    if faults:
        raise Exit(NOT_LOADED)


def _show_details(found: DryRun) -> None:
    _section("First items", [short_json(item, ITEM_WIDTH) for item in found.sample])
    groups = [
        f"{group.count:,} like this: {group.reason}  ({group.places}{', …' if group.count > len(group.lines) else ''})"
        for group in found.reject_groups
    ]
    more = [f"{len(groups) - GROUPS_SHOWN} more kinds"] if len(groups) > GROUPS_SHOWN else []
    _section("Rejects", groups[:GROUPS_SHOWN] + more)
    _section(
        "Repeated keys (the last row stays)",
        [f"{one.key}: {one.rows:,} rows, from line {one.first_line} to {one.last_line}" for one in found.keys.repeated],
    )
    _section(
        "Keys that differ only in spaces, case or Unicode form (each is an item of its own)",
        [f"{one!a} and {other!a}" for one, other in found.keys.similar],
    )
    _section(
        "Hot partition keys (each takes 1,000 write units a second at most)",
        [f"{hot.key}: {hot.write_units:,} write units, so at least {hot.seconds:,} s" for hot in found.keys.hot],
    )


def _section(title: str, lines: list[str]) -> None:
    if lines:
        heading(title)
        for line in lines:
            print_line(f"  {line}")
