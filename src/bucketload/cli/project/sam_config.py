"""Reads the settings that `sam build` and `sam deploy` would use in this folder."""

import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bucketload.cli.exits import WrongUsage

if TYPE_CHECKING:
    from bucketload.feeds import Feed

SAM_CONFIG = Path("samconfig.toml")
DEFAULT_ARCHITECTURE = "arm64"


def sam_config(name: str | None, command: str = "deploy") -> dict[str, Any]:
    """Returns an environment's settings for a SAM command. As in SAM, a named one takes nothing from `default`."""
    environment = _environments().get(name or "default", None if name else {})
    if not isinstance(environment, dict):
        raise WrongUsage(f"there is no environment {name!r} in {SAM_CONFIG.absolute()}")
    sections = [environment.get(section, {}).get("parameters", {}) for section in ("global", command)]
    return {setting: value for section in sections for setting, value in section.items()}


def parameter_overrides(name: str | None, command: str = "deploy") -> dict[str, str]:
    """Returns the template's parameters, which SAM spells `Key=Value` or `ParameterKey=Key,ParameterValue=Value`."""
    given = sam_config(name, command).get("parameter_overrides", [])
    pairs = shlex.split(given if isinstance(given, str) else " ".join(given))
    short = (pair.removeprefix("ParameterKey=").replace(",ParameterValue=", "=", 1) for pair in pairs)
    return dict(pair.split("=", 1) for pair in short if "=" in pair)


def architecture_mismatches() -> list[str]:
    """Returns a message for each environment that would deploy functions which were built for another processor."""
    messages = []
    for name in (name for name, environment in _environments().items() if isinstance(environment, dict)):
        built, deployed = (
            parameter_overrides(name, command).get("Architecture", DEFAULT_ARCHITECTURE)
            for command in ("build", "deploy")
        )
        if built != deployed:
            messages.append(
                f"{SAM_CONFIG}: `sam build` would build for {built} and `sam deploy` would deploy to {deployed}, "
                f"so no function could start. Keep one parameter_overrides, under [{name}.global.parameters]"
            )
    return messages


def unlisted_tables(feeds: Sequence["Feed"], name: str) -> list[str]:
    """Returns a message for each feed whose table an environment does not allow, since none of its files would load."""
    # Every command reads this module, and few of them need the AWS libraries.
    from bucketload.jobs.plan.existing_tables import is_listed

    arns = [arn.strip() for arn in parameter_overrides(name).get("ExistingTableArns", "").split(",")]
    return [
        f"{SAM_CONFIG}: the feed {feed.label!r} writes to the table {feed.table!r}, which the environment {name!r} "
        f"does not allow. Add its ARN to ExistingTableArns, in parameter_overrides under [{name}.global.parameters]"
        for feed in feeds
        if feed.table and not is_listed(feed.table, arns)
    ]


def _environments() -> dict[str, Any]:
    try:
        return tomllib.loads(SAM_CONFIG.read_text(encoding="utf-8-sig")) if SAM_CONFIG.is_file() else {}
    except ValueError as error:
        raise WrongUsage(f"{SAM_CONFIG}: {error}") from None
