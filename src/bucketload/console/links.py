"""Builds the addresses of the console's pages. Names and keys go in the query, where any character is safe."""

from urllib.parse import quote, urlencode


def _with_query(path: str, query: dict[str, object]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def overview(**query: object) -> str:
    return _with_query("/", query)


def feed(name: str, **query: object) -> str:
    """Returns the page of a feed, or of one partner if `name` is that of a scope."""
    return _with_query("/feed", {"name": name, **query})


def job(job_id: str, page: str = "", **query: object) -> str:
    """Returns a job's page, or one below it such as `changes`."""
    return _with_query(f"/jobs/{quote(job_id, safe='')}{page and '/'}{page}", query)


def item(feed_name: str = "", *key: object) -> str:
    return _with_query("/item", {"feed": feed_name, "key": list(key) or None})


def decisions(**query: object) -> str:
    return _with_query("/decisions", query)
