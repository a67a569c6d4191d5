"""Keeps a copy of the user's Python files, which the functions of a local stack run in place of those on disk.

A worker can start at any time. Without the copy, it would load whatever was last written, mistakes included.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from bucketload.feeds import Feed
from bucketload.feeds.registry import load_saved_feeds


@dataclass(frozen=True)
class SavedCode:
    """The feeds file and the modules beside it, as they were at one moment.

    Each module keeps its real path, so that errors name the user's file and data files beside it are found.
    """

    feeds: str
    # This maps each file's path to its content.
    sources: dict[str, bytes]

    @classmethod
    def read(cls, feeds: Path) -> "SavedCode":
        sources = {}
        for path in {feeds, *_modules_in(feeds.parent)}:
            # An editor may remove a file for a moment while it saves.
            with suppress(OSError):
                sources[str(path)] = path.read_bytes()
        return cls(str(feeds), sources)

    def load(self) -> tuple[Feed, ...]:
        """Returns the feeds. From now on this process imports the saved modules, and works in their folder."""
        feeds = Path(self.feeds)
        os.chdir(feeds.parent)
        # The finders of built-in and frozen modules stay ahead of this one, as they are ahead of any folder.
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        return load_saved_feeds(feeds, self.sources[self.feeds])

    def find_spec(self, name: str, path: Sequence[str] | None, _: ModuleType | None = None, /) -> ModuleSpec | None:
        """Finds a saved module for Python's import system, even if its file is gone."""
        for folder in path or [str(Path(self.feeds).parent)]:
            stem = Path(folder, name.rpartition(".")[2])
            for file in (str(stem / "__init__.py"), f"{stem}.py"):
                if file in self.sources:
                    return spec_from_file_location(name, file, loader=_SavedLoader(name, file, self.sources[file]))
            # A folder without __init__.py is a package only if nothing else has its name.
            if any(file.startswith(f"{stem}{os.sep}") for file in self.sources) and not PathFinder.find_spec(
                name, path
            ):
                package = ModuleSpec(name, None, is_package=True)
                package.submodule_search_locations = [str(stem)]
                return package
        return None


class _SavedLoader(SourceFileLoader):
    """Loads a module from its saved content, and never from cached bytecode."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_code(self, _: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


def _modules_in(folder: Path) -> Iterator[Path]:
    """Yields the modules of a folder and of its packages, except for bucketload's own.

    The search ends at a folder without modules, which keeps it out of data and virtual environments.
    """
    try:
        entries = [entry for entry in folder.iterdir() if entry.stem.isidentifier() and entry.name != "bucketload"]
    except OSError:
        return
    if modules := [entry for entry in entries if entry.suffix == ".py"]:
        yield from modules
        for entry in entries:
            if not entry.suffix:
                yield from _modules_in(entry)
