"""What `sam deploy` would use in this folder."""

import shlex
import tomllib
from pathlib import Path
from typing import Any

from bucketload.cli.exits import WRONG_USAGE, Problem

SAM_CONFIG = Path("samconfig.toml")


def sam_config(name: str | None) -> dict[str, Any]:
    """As in SAM, a named environment takes nothing from `default`."""
    try:
        environments = tomllib.loads(SAM_CONFIG.read_text(encoding="utf-8-sig")) if SAM_CONFIG.is_file() else {}
    except ValueError as error:
        raise Problem(f"{SAM_CONFIG}: {error}", WRONG_USAGE) from None
    environment = environments.get(name or "default", None if name else {})
    if not isinstance(environment, dict):
        raise Problem(f"there is no environment {name!r} in {SAM_CONFIG.absolute()}", WRONG_USAGE)
    sections = [environment.get(command, {}).get("parameters", {}) for command in ("global", "deploy")]
    return {setting: value for section in sections for setting, value in section.items()}


def parameter_overrides(name: str | None) -> dict[str, str]:
    """In either of SAM's spellings: `Key=Value` and `ParameterKey=Key,ParameterValue=Value`."""
    given = sam_config(name).get("parameter_overrides", [])
    pairs = shlex.split(given if isinstance(given, str) else " ".join(given))
    short = (pair.removeprefix("ParameterKey=").replace(",ParameterValue=", "=", 1) for pair in pairs)
    return dict(pair.split("=", 1) for pair in short if "=" in pair)
