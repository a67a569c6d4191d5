"""Lists the files that a project takes from this release, and that `init --upgrade` replaces."""

import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from bucketload.project import PACKAGE, project_root

# These files are written once, and are then the user's own.
USERS_FILES = ("samconfig.toml", "src/feeds.py", "examples/orders.csv")
FOLDERS = ("statemachine", "docs", "events", "examples")
# This maps a file's path in the project to its path in the release.
FILES = {
    "template.yaml": "template.yaml",
    # Under this name, the smoke test runs only when it is asked for, and not with the user's own tests.
    "tests/smoke/end_to_end.py": "tests/smoke/test_smoke.py",
    "tests/smoke/feeds.py": "tests/smoke/feeds.py",
    "tests/support/stacks.py": "tests/support/stacks.py",
}
NOT_IN_LAMBDA = {"cli", "client", "local", "project.py", "__main__.py"}
RELATIVE_LINK = re.compile(r"\[([^\[\]]+)\]\((?!https?:)([^)#\s]+)[^)\s]*\)")


def our_files() -> dict[str, bytes]:
    """Returns the contents of bucketload's own files, keyed by their paths in the project."""
    root = project_root()
    sources = {name: root / source for name, source in FILES.items()}
    for folder in FOLDERS:
        sources |= {f"{folder}/{name}": root / folder / name for name in _files_in(root / folder)}
    for name in _files_in(PACKAGE):
        if not NOT_IN_LAMBDA.intersection(name.split("/")):
            sources[f"src/bucketload/{name}"] = PACKAGE / name
    files = {name: path.read_bytes() for name, path in sources.items() if name not in USERS_FILES}
    written = [*files, *USERS_FILES, "src/requirements.txt"]
    pages = [name for name in files if name.endswith(".md")]
    return files | {page: _without_outside_links(page, files[page].decode(), written).encode() for page in pages}


def _files_in(folder: Path) -> Iterator[str]:
    """Yields the paths of a folder's files, without the caches and builds that a checkout gathers."""
    for path in sorted(folder.rglob("*")):
        within = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") or part == "__pycache__" for part in within.parts):
            yield within.as_posix()


def _without_outside_links(page: str, text: str, written: Collection[str]) -> str:
    """Replaces each link to what a project lacks, such as bucketload's own tests, by words that say where it is."""

    def link_or_words(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link[2]))
        if any(name == target or name.startswith(f"{target}/") for name in written):
            return link[0]
        place = "" if link[1].strip("`/") == target else f"`{target}` "
        return f"{link[1]} ({place}in bucketload's repository)"

    return RELATIVE_LINK.sub(link_or_words, text)
