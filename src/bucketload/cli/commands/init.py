"""Defines the command `bucketload init`."""

import hashlib
import json
import re
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.cli.output.terminal import say
from bucketload.cli.project.project_files import USERS_FILES, our_files
from bucketload.project import project_root

# A project holds its own copy of the functions, so that its build asks no registry for bucketload.
REQUIREMENTS = "src/requirements.txt"
OWN_DEPENDENCIES = "# Your own dependencies go below this line.\n"
VERSION = "src/bucketload/VERSION"
PINNED = "src/bucketload/PINNED"
# This file has the checksum of each of bucketload's files as it was written, so that an upgrade can find edits.
CHECKSUMS = "src/bucketload/CHECKSUMS"
STACK_NAME_LENGTH = 60
STARTER = Path(__file__).parents[1] / "starter"
# The first release wrote no checksums into its projects.
FIRST_CHECKSUMS = STARTER / "checksums-0.1.0.json"


def init(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="A new or empty folder.")],
    upgrade: Annotated[
        bool, Option("--upgrade", help="Bring a project up to this release, and keep what is yours.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="With --upgrade: replace files that you have edited, and keep copies.")
    ] = False,
) -> None:
    """Write a project that `sam build && sam deploy` can deploy."""
    if upgrade:
        _upgrade(folder, overwrite=overwrite)
    else:
        _create(folder)


def _create(folder: Path) -> None:
    if folder.is_dir() and (there := [path.name for path in folder.iterdir() if path.name != ".git"]):
        hint = "To take a newer release, add --upgrade" if (folder / VERSION).is_file() else "Choose a new or empty one"
        raise WrongUsage(f"the folder {folder} already holds {there[0]}. {hint}")
    yours = {name: project_root() / name for name in USERS_FILES}
    yours |= {"README.md": STARTER / "README.md", "tests/test_feeds.py": STARTER / "test_feeds.py"}
    yours[".github/workflows/deploy.yml"] = STARTER / "deploy.yml"
    _write(folder, {name: source.read_bytes() for name, source in yours.items()})
    # Each project gets its own stack name. Otherwise a second project's deploy would replace the first one's feeds.
    stack = "-".join(["bucketload", *re.findall("[a-z0-9]+", folder.resolve().name.lower())])[:STACK_NAME_LENGTH]
    config = folder / "samconfig.toml"
    config.write_text(config.read_text("utf-8").replace('stack_name = "bucketload', f'stack_name = "{stack}'), "utf-8")
    (folder / ".gitignore").write_text(".aws-sam/\n__pycache__/\nlocal-env.json\n", encoding="utf-8")
    ours = our_files()
    _write(folder, ours | _records(ours, ""))
    say(f"Wrote a project to {folder}, for the stack {stack}. Edit its src/feeds.py, then `sam build && sam deploy`.")


def _upgrade(folder: Path, *, overwrite: bool) -> None:
    if not (folder / VERSION).is_file():
        raise WrongUsage(f"{folder} is not a project that `bucketload init` has written")
    was = (folder / VERSION).read_text(encoding="utf-8").strip()
    own_dependencies, ours = _own_dependencies(folder), our_files()
    old, new = _written_checksums(folder), _checksums(ours)
    present = _checksums({name: (folder / name).read_bytes() for name in old | new if (folder / name).is_file()})
    # A file that is the same in both releases stays as it is, with any edits.
    outdated = sorted(name for name in present if new.get(name) not in (old.get(name, ""), present[name]))
    if edited := [name for name in outdated if present[name] != old.get(name)]:
        if not overwrite:
            raise Problem(
                f"{folder}: this release would replace your edits in {', '.join(edited)}. Nothing was changed. "
                "Add --overwrite to go ahead and keep copies, from which you can make your edits again"
            )
        copies = Path(tempfile.mkdtemp(prefix="before-upgrade-", dir=folder))
        _write(copies, {name: (folder / name).read_bytes() for name in edited})
        say(f"Your versions of {', '.join(edited)} are in {copies}. Make your edits again before you deploy.")
    for name in outdated:
        (folder / name).unlink()
    missing = {name: content for name, content in ours.items() if not (folder / name).exists()}
    _write(folder, missing | _records(ours, own_dependencies))
    say(f"Upgraded {folder} from {was} to {version('bucketload')}. Run `sam build && sam deploy`.")


def _own_dependencies(folder: Path) -> str:
    above, mark, below = (folder / REQUIREMENTS).read_text(encoding="utf-8-sig").partition(OWN_DEPENDENCIES)
    if not mark:
        raise Problem(f"{folder / REQUIREMENTS} has lost the line {OWN_DEPENDENCIES.strip()!r}. Put it above your own")
    # What the user has added above the mark is theirs too.
    pinned = (folder / PINNED).read_text(encoding="utf-8").splitlines()
    return "".join(f"{line}\n" for line in above.splitlines() if line.strip() and line not in pinned) + below


def _records(ours: Mapping[str, bytes], own_dependencies: str) -> dict[str, bytes]:
    """Returns the requirements, and the files that tell the next upgrade what this release wrote."""
    pinned = (project_root() / REQUIREMENTS).read_text(encoding="utf-8").partition(OWN_DEPENDENCIES)[0]
    texts = {
        REQUIREMENTS: pinned + OWN_DEPENDENCIES + own_dependencies,
        PINNED: pinned,
        CHECKSUMS: json.dumps(_checksums(ours), indent=2) + "\n",
        VERSION: f"{version('bucketload')}\n",
    }
    return {name: text.encode() for name, text in texts.items()}


def _written_checksums(folder: Path) -> dict[str, str]:
    path = folder / CHECKSUMS if (folder / CHECKSUMS).is_file() else FIRST_CHECKSUMS
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise Problem(f"{path} is damaged: {error}. Restore it from version control") from None


def _checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    # Git on Windows changes line endings, and that is no edit.
    return {name: hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() for name, content in files.items()}


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
