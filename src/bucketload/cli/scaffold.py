"""`init`: a project that holds its own copy of the functions, so that its build asks no registry for bucketload."""

import re
import shutil
from importlib.metadata import version
from pathlib import Path

from bucketload.cli.exits import LOADED, WRONG_USAGE, Problem
from bucketload.cli.terminal import say
from bucketload.project import PACKAGE, project_root

REQUIREMENTS = "src/requirements.txt"
OWN_DEPENDENCIES = "# Your own dependencies go below this line.\n"
VERSION = "src/bucketload/VERSION"
STACK_NAME_LENGTH = 60
STARTER = Path(__file__).with_name("starter")
NOT_IN_LAMBDA = ("cli", "local", "project.py", "__main__.py", "__pycache__")


def init(folder: Path) -> int:
    if folder.is_dir() and (there := [path.name for path in folder.iterdir() if path.name != ".git"]):
        hint = "To take a newer release, add --upgrade" if (folder / VERSION).is_file() else "Choose a new or empty one"
        raise Problem(f"the folder {folder} already holds {there[0]}. {hint}", WRONG_USAGE)
    yours = {name: project_root() / name for name in ("samconfig.toml", "src/feeds.py", "examples/orders.csv")}
    for name, source in (
        yours | {"README.md": STARTER / "README.md", "tests/test_feeds.py": STARTER / "test_feeds.py"}
    ).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    # With one name for all, a second project's deploy would replace the first one's feeds.
    stack = "-".join(["bucketload", *re.findall("[a-z0-9]+", folder.resolve().name.lower())])[:STACK_NAME_LENGTH]
    config = folder / "samconfig.toml"
    config.write_text(config.read_text("utf-8").replace('stack_name = "bucketload', f'stack_name = "{stack}'), "utf-8")
    (folder / ".gitignore").write_text(".aws-sam/\n__pycache__/\n", encoding="utf-8")
    _write_ours(folder, "")
    say(f"Wrote a project to {folder}, for the stack {stack}. Edit its src/feeds.py, then `sam build && sam deploy`.")
    return LOADED


def upgrade(folder: Path) -> int:
    if not (folder / VERSION).is_file():
        raise Problem(f"{folder} is not a project that `bucketload init` has written", WRONG_USAGE)
    was = (folder / VERSION).read_text(encoding="utf-8").strip()
    ours, mark, yours = (folder / REQUIREMENTS).read_text(encoding="utf-8-sig").partition(OWN_DEPENDENCIES)
    if not mark:
        raise Problem(f"{folder / REQUIREMENTS} has lost the line {OWN_DEPENDENCIES.strip()!r}. Put it above your own")
    # What the user has added above the mark is theirs too.
    pinned = (folder / "src/bucketload/PINNED").read_text(encoding="utf-8").splitlines()
    added = "".join(f"{line}\n" for line in ours.splitlines() if line.strip() and line not in pinned)
    shutil.rmtree(folder / "src/bucketload")
    _write_ours(folder, added + yours)
    say(f"Upgraded {folder} from {was} to {version('bucketload')}. Run `sam build && sam deploy`.")
    return LOADED


def _write_ours(folder: Path, own_dependencies: str) -> None:
    root = project_root()
    shutil.copyfile(root / "template.yaml", folder / "template.yaml")
    shutil.copytree(root / "statemachine", folder / "statemachine", dirs_exist_ok=True)
    shutil.copytree(root / "docs", folder / "docs", dirs_exist_ok=True)
    shutil.copytree(PACKAGE, folder / "src/bucketload", ignore=shutil.ignore_patterns(*NOT_IN_LAMBDA))
    pinned = (root / REQUIREMENTS).read_text(encoding="utf-8").partition(OWN_DEPENDENCIES)[0]
    (folder / REQUIREMENTS).write_text(pinned + OWN_DEPENDENCIES + own_dependencies, encoding="utf-8")
    (folder / "src/bucketload/PINNED").write_text(pinned, encoding="utf-8")
    (folder / VERSION).write_text(f"{version('bucketload')}\n", encoding="utf-8")
