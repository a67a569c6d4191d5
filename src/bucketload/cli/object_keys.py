"""The object key that a file gets. It is apart from files.py so that `check` and `new` start without boto3."""


def key_for(prefix: str, name: str) -> str:
    folder = prefix.strip("/")
    return f"{folder}/{name}" if folder else name
