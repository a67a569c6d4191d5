"""Defines the command `bucketload init`."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from packaging.version import Version
from typer import Argument, Option

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.cli.output.terminal import say
from bucketload.cli.project.merge import merge
from bucketload.cli.project.merge_base import REQUIREMENTS, VERSION, base_from, read_base, write_base
from bucketload.cli.project.project_files import USERS_FILES, our_files
from bucketload.project import project_root, release

STACK_NAME_LENGTH = 60
STARTER = Path(__file__).parents[1] / "starter"


def init(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="A new or empty folder.")],
    upgrade: Annotated[
        bool, Option("--upgrade", help="Bring a project up to this release, and merge your edits.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="With --upgrade: take the release's side of a conflict, and keep copies.")
    ] = False,
    base: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, help="With --upgrade: an unedited project from the same release as DIR."),
    ] = None,
) -> None:
    """Write a project that `sam build && sam deploy` can deploy."""
    if upgrade:
        _upgrade(folder, base, overwrite=overwrite)
    elif overwrite or base:
        raise WrongUsage("--overwrite and --base are for an upgrade. Give --upgrade too")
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
    ours = _release_files()
    _write(folder, ours)
    write_base(folder, ours)
    say(f"Wrote a project to {folder}, for the stack {stack}. Edit its src/feeds.py, then `sam build && sam deploy`.")


def _upgrade(folder: Path, base: Path | None, *, overwrite: bool) -> None:
    if not (folder / VERSION).is_file():
        raise WrongUsage(f"{folder} is not a project that `bucketload init` has written")
    before, new = base_from(base, folder) if base else read_base(folder), _release_files()
    was = before[VERSION].decode().strip()
    if Version(was) > Version(release()):
        raise Problem(f"{folder} is from release {was}, and this command is from {release()}. Install a newer one")
    yours = {name: (folder / name).read_bytes() for name in before | new if (folder / name).is_file()}
    merged = {name: merge(name, yours.get(name), before.get(name), new.get(name)) for name in sorted(before | new)}
    if conflicting := [name for name, outcome in merged.items() if outcome.conflicts]:
        for name in conflicting:
            for line in merged[name].conflicts:
                say(line)
        if not overwrite:
            raise Problem(
                f"{folder}: release {release()} conflicts with your edits in {', '.join(conflicting)}. "
                "Nothing was changed. Take those edits back, upgrade, and make them again. "
                "Or add --overwrite, which takes the release's side of each conflict and keeps copies of your files"
            )
        copies = Path(tempfile.mkdtemp(prefix="before-upgrade-", dir=folder))
        _write(copies, {name: yours[name] for name in conflicting if name in yours})
        say(f"Your versions of those files are in {copies}. Make the edits above again before you deploy.")
    changes = {name: outcome.content for name, outcome in merged.items() if outcome.content != yours.get(name)}
    for name, content in changes.items():
        if content is None:
            (folder / name).unlink()
    _write(folder, {name: content for name, content in changes.items() if content is not None})
    # The base is written last, so that an upgrade that was interrupted can be run again.
    write_base(folder, new)
    if not changes and was == release():
        say(f"{folder} is already at release {was}.")
        return
    if kept := [name for name, content in changes.items() if content != new.get(name)]:
        say(f"Merged your edits in {', '.join(kept)}.")
    say(f"Upgraded {folder} from {was} to {release()}. Run `sam build && sam deploy`.")


def _release_files() -> dict[str, bytes]:
    """Returns every file that an upgrade merges, as this release has it."""
    return our_files() | {REQUIREMENTS: (project_root() / REQUIREMENTS).read_bytes()}


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
