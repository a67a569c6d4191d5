"""Loads the user's feeds file."""

import importlib
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType

from bucketload.error_text import FEEDS_FILE_MODULE, FEEDS_MODULE
from bucketload.feeds.errors import FeedError
from bucketload.feeds.feed import Feed
from bucketload.feeds.matching import share_a_label

_EXAMPLE = 'FEEDS = [Feed(prefix="orders/")]'


def load_feeds(path: Path | None = None) -> tuple[Feed, ...]:
    """Returns the feeds in a file, or in the module `feeds`. Raises `FeedError` for whatever is wrong with them."""
    if path is not None and not path.is_file():
        raise FeedError(f"{path}: there is no such feeds file")
    return _feeds_of(load_module(path))


def load_saved_feeds(path: Path, source: bytes) -> tuple[Feed, ...]:
    """Returns the feeds that a file had when its content was `source`."""
    return _feeds_of(load_module(path, source))


def load_module(path: Path | None, source: bytes | None = None) -> ModuleType:
    """Runs a Python file of the user's, or imports the module `feeds`. Raises `FeedError` if that fails."""
    try:
        return importlib.import_module(FEEDS_MODULE) if path is None else _run(path.resolve(), source)
    except BaseException as error:
        raise FeedError(explain(error, str(path or f"{FEEDS_MODULE}.py"))) from error


def _run(path: Path, source: bytes | None) -> ModuleType:
    # The folder stays on the path, since a handler may import a sibling when it is called.
    folder = str(path.parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()
    # Pydantic looks forward references up in sys.modules. The name is ours, so that a file called
    # json.py displaces nothing.
    module = ModuleType(f"{FEEDS_FILE_MODULE}{abs(hash(path)):x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Cached bytecode would miss an edit that keeps the file's size within the same second.
    exec(compile(path.read_bytes() if source is None else source, path, "exec", dont_inherit=True), module.__dict__)
    return module


def explain(error: BaseException, file: str) -> str:
    """Returns the message for an error in the user's code, with its file and line."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}, line {error.lineno}: this is not valid Python: {error.msg}"
    if isinstance(error, FeedError):
        cause = str(error)
    elif isinstance(error, ModuleNotFoundError) and error.name == FEEDS_MODULE:
        cause = f"there is no such feeds file. Create it, with a list such as {_EXAMPLE}"
    elif isinstance(error, ModuleNotFoundError):
        cause = (
            f"there is no module {error.name!r}. Put it next to the feeds file, or install it and add it "
            "to src/requirements.txt"
        )
    elif isinstance(error, TypeError) and str(error).startswith("Feed.__init__()"):
        settings = ", ".join(Feed.__dataclass_fields__)
        cause = f"{str(error).replace('.__init__', '')}. Give each setting by name, out of: {settings}"
    else:
        cause = f"{type(error).__name__}: {error}"
    return f"{_place(error) or file}: {cause}"


def _place(error: BaseException) -> str | None:
    """Returns the file and line of the user's own code that ran last before the error."""
    libraries = (
        "<",
        str(Path(__file__).parent),
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    )
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        # In Lambda, libraries lie in the same folder as the feeds file.
        is_pydantic = frame.f_globals.get("__name__", "").startswith("pydantic")
        if not is_pydantic and not frame.f_code.co_filename.startswith(libraries):
            return f"{frame.f_code.co_filename}, line {line}"
    return None


def _feeds_of(module: ModuleType) -> tuple[Feed, ...]:
    file = module.__file__ or module.__name__
    if not hasattr(module, "FEEDS"):
        raise FeedError(f"{file}: there is no FEEDS. Add a list such as {_EXAMPLE}")
    feeds, where = module.FEEDS, _where(file)
    if not isinstance(feeds, list | tuple):
        raise FeedError(f"{where}: FEEDS is a {type(feeds).__name__}. Make it a list, as in {_EXAMPLE}")
    for position, feed in enumerate(feeds):
        if not isinstance(feed, Feed):
            raise FeedError(f"{where}: entry {position + 1} of FEEDS is not a Feed, but {feed!r}")
        for earlier in feeds[:position]:
            if (earlier.prefix, earlier.pattern) == (feed.prefix, feed.pattern):
                raise FeedError(f"{where}: two feeds have the prefix {feed.prefix!r}. Keep one")
            if earlier.prefix == feed.prefix and earlier.folder and feed.folder:
                raise FeedError(f"{where}: two folder feeds have the prefix {feed.prefix!r}. A marker starts one")
            if share_a_label(earlier, feed):
                raise FeedError(
                    f"{where}: feeds {earlier.prefix!r} and {feed.prefix!r} both go by {feed.label!r}, "
                    "so their keys would collide. Give each a name of its own"
                )
    return tuple(feeds)


def _where(file: str) -> str:
    """Returns the file's name for a message, with the line that sets FEEDS if there is one."""
    lines = Path(file).read_bytes().splitlines() if Path(file).is_file() else []
    return next((f"{file}, line {n}" for n, line in enumerate(lines, 1) if line.startswith(b"FEEDS")), file)
