"""Turns the options of `new` into a feed's reading settings, and advice about those settings into options."""

import ast
import csv
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bucketload.cli.exits import WrongUsage
from bucketload.cli.output.feeds_file import ImportedReader
from bucketload.error_text import FEEDS_MODULE
from bucketload.feeds import Feed, FeedError
from bucketload.feeds.registry import load_module

_POSITION = re.compile(r"(.+)=([0-9]{1,9})-([0-9]{1,9})")
# This matches the value in advice such as `format="csv"`, `quote=None` or `positions={"id": (1, 9)}`.
_VALUE = r"""r?"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\{[^{}]*\}|\[[^][]*\]|\w*"""


def _names(text: str) -> list[str]:
    """Reads a list with commas. A name that has a comma is quoted, as in CSV."""
    return [name.strip() for name in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))]


def _positions(text: str) -> dict[str, tuple[int, int]]:
    positions = {}
    for entry in _names(text):
        if not (found := _POSITION.fullmatch(entry)) or found[1] in positions:
            raise WrongUsage(f"--positions names each column once, as in routing=1-9,name=28-63, not {entry!r}")
        positions[found[1]] = (int(found[2]), int(found[3]))
    return positions


def _reader(text: str) -> ImportedReader:
    file, _, name = text.rpartition(":")
    path = Path(file)
    if not (path.is_file() and path.suffix == ".py" and path.stem.isidentifier() and path.stem != FEEDS_MODULE):
        raise WrongUsage("--reader names a module beside the feeds file and its function, as in src/ofx.py:read")
    if not callable(function := getattr(load_module(path), name, None)):
        raise WrongUsage(f"--reader: {path} has no function {name!r}")
    return ImportedReader(path.stem, name, function)


# The value of any other option is the setting's as it stands.
_PARSERS: dict[str, Callable[[str], Any]] = {
    "reader": _reader,
    "columns": _names,
    "nulls": _names,
    "positions": _positions,
    "delimiter": lambda text: text.replace("\\t", "\t"),
    "quote": lambda text: None if text.lower() == "none" else text,
    "short_rows": lambda text: {"true": True, "false": False}.get(text.lower(), text),
}


def reading_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings for the options that were given, once a feed has checked them."""
    given = {name: value for name, value in options.items() if value is not None}
    settings = {name: _PARSERS[name](value) if name in _PARSERS else value for name, value in given.items()}
    try:
        Feed(prefix="", **settings)
    except FeedError as error:
        reason = with_options(str(error).partition(": ")[2], options)
        named = re.sub(rf"(?<![-\w])({'|'.join(settings)})\b", lambda found: _option(found[1]), reason, count=1)
        raise WrongUsage(named) from None
    return settings


def with_options(message: str, settings: Collection[str]) -> str:
    """Rewrites advice such as `set format="csv" on the feed` as `set --format csv`."""
    return re.sub(rf"\b({'|'.join(settings)})=({_VALUE})(?: on the feed)?", _as_option, message)


def _as_option(advice: re.Match[str]) -> str:
    value: object = advice[2]
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(advice[2])
    if isinstance(value, dict):
        value = ",".join(f"{name}={'-'.join(map(str, ends))}" for name, ends in value.items())
    elif isinstance(value, list):
        value = ",".join(map(str, value))
    elif value is None or isinstance(value, bool):
        value = str(value).lower()
    text = shlex.quote(str(value).replace("\t", "\\t"))
    return f"{_option(advice[1])} {text}" if advice[2] else _option(advice[1])


def _option(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"
