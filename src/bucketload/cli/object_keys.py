"""Works out a file's object key. This is apart from files.py so that `check` and `new` start without boto3."""


def key_for(prefix: str, name: str) -> str:
    folder = prefix.strip("/")
    return f"{folder}/{name}" if folder else name
