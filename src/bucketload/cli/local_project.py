"""Reads what the offline commands take in place of an account: a feeds file, parameters and described tables."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bucketload.cli.exits import WrongUsage
from bucketload.cli.output.terminal import say
from bucketload.cli.project.sam_config import parameter_overrides
from bucketload.cost.prices import Prices, Sizing
from bucketload.deployment import DEFAULT_STAGE
from bucketload.feeds import Feed, load_feeds
from bucketload.jobs.check.dry_run import StackStandIn
from bucketload.project import project_root
from bucketload.table.items.table_shape import TableShape

FEEDS_FILE = Path("src/feeds.py")
# Only these parameters come from samconfig.toml. The others name things that a local stack lacks, or do not suit it.
FROM_SAM_CONFIG = ("Stage", "MaxCostPerFile", "ProcessorMemoryMb")


@dataclass(frozen=True)
class DescribedTable:
    """An existing table, known only from a saved copy of its description."""

    description: dict[str, Any]
    shape: TableShape

    @classmethod
    def read(cls, path: Path) -> "DescribedTable":
        """Reads the output of `describe-table`, followed by that of `describe-time-to-live` if the table has a TTL."""
        found: dict[str, Any] = {}
        try:
            text = path.read_text(encoding="utf-8-sig")
            while text := text.lstrip():
                document, end = json.JSONDecoder().raw_decode(text)
                found, text = found | document, text[end:]
            table = found.get("Table", found)
            return cls(table, TableShape.of(table, found.get("TimeToLiveDescription", {})))
        except (ValueError, KeyError, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise WrongUsage(f"{path} is not the JSON of `aws dynamodb describe-table`: {cause}") from None


@dataclass(frozen=True)
class LocalProject:
    """The project that a command without AWS works on.

    Args:
        feeds: The feeds file.
        is_example: True outside a project, where the feeds are those that bucketload comes with.
        parameters: The template's parameters, by name.
        tables: The existing tables that feeds write to, by name.
    """

    feeds: Path
    is_example: bool
    parameters: dict[str, str]
    tables: dict[str, DescribedTable]

    @classmethod
    def of(
        cls, feeds: Path | None, parameters: Sequence[str] | None, tables: Sequence[Path] | None, config_env: str | None
    ) -> "LocalProject":
        if wrong := [pair for pair in parameters or () if "=" not in pair]:
            raise WrongUsage(f"--parameter takes KEY=VALUE, not {wrong[0]!r}")
        configured = {name: value for name, value in parameter_overrides(config_env).items() if name in FROM_SAM_CONFIG}
        nearest = (folder / FEEDS_FILE for folder in (Path.cwd(), *Path.cwd().parents))
        own = feeds or next(filter(Path.is_file, nearest), None)
        return cls(
            (own or project_root() / FEEDS_FILE).resolve(),
            own is None,
            configured | dict(pair.split("=", 1) for pair in parameters or ()),
            {table.shape.name: table for table in map(DescribedTable.read, tables or ())},
        )

    @contextmanager
    def user_code(self) -> Iterator[tuple[Feed, ...]]:
        """Loads the feeds, and runs the block in their folder as Lambda would. Their output goes to standard error."""
        if self.is_example:
            say(f"There is no {FEEDS_FILE} here, so the example feeds are used. --feeds names your own.", "dim")
        os.environ["STAGE"] = self.parameters.get("Stage", DEFAULT_STAGE)
        with redirect_stdout(sys.stderr), chdir(self.feeds.parent):
            yield load_feeds(self.feeds)

    @property
    def sizing(self) -> Sizing:
        try:
            return Sizing.model_validate(self.parameters)
        except ValidationError as error:
            fault = error.errors()[0]
            raise WrongUsage(f"the parameter {fault['loc'][0]}: {fault['msg']}") from None

    def setting_for(self, feed: Feed, feeds: Sequence[Feed] = ()) -> StackStandIn:
        if feed.table and feed.table not in self.tables:
            raise WrongUsage(
                f"the feed {feed.label!r} writes to the table {feed.table!r}. Save its description with "
                f"`aws dynamodb describe-table --table-name {feed.table} > table.json`, and give --table table.json"
            )
        setting = StackStandIn(sizing=self.sizing, prices=Prices.load(self.feeds.parent), feeds=feeds)
        table = self.tables.get(feed.table or "")
        return replace(setting, table=table.shape, described=table.description) if table else setting
