"""Works out a file's object key. This is apart from files.py so that `check` and `new` start without boto3."""

from bucketload.cli.exits import WrongUsage
from bucketload.feeds.scopes.placeholders import PLACEHOLDER, Template


def as_folder(prefix: str) -> str:
    """Returns the prefix with one slash at its end, unless it is empty."""
    folder = prefix.strip("/")
    return folder and f"{folder}/"


def key_for(prefix: str, name: str) -> str:
    """Returns the key of a file under the prefix. Raises `WrongUsage` if a placeholder has not been filled."""
    folder = Template(as_folder(prefix))
    if any(map(PLACEHOLDER.fullmatch, folder.text.split("/"))):
        example = folder.filled({one: one.upper() for one in folder.names})
        raise WrongUsage(
            f"a file goes into one {folder.names[0]}'s folder. Put a name in place of each placeholder, "
            f"as in --prefix {example}"
        )
    return folder.text + name
