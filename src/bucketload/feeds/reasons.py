"""Pydantic's errors as reasons for the reject list."""

from pydantic_core import ErrorDetails, ValidationError

from bucketload.feeds.errors import shown

# The label of every choice of a union, so that it can be told from a field in an error's location.
CHOICE = "<choice>"

_MOST_FAULTS = 5
_LONGEST_MESSAGE = 200
_MESSAGES = {
    "bool_parsing": "not true or false",
    "bool_type": "not true or false",
    "decimal_type": "not a number",
    "float_type": "not a number",
    "int_type": "not a number",
    "string_type": "not text",
    "list_type": "not a list",
    "set_type": "not a list",
    "dict_type": "not an object",
    "model_type": "not an object",
    "extra_forbidden": "not a field of the model",
}


def reason_for(error: ValidationError) -> str:
    """Such as `total: not a number: 'n/a'; placed: missing`."""
    faults: dict[str, str] = {}
    for details in error.errors(include_url=False):
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in details["loc"] if step != CHOICE)
        place = "".join(steps).removeprefix(".")[:_LONGEST_MESSAGE]
        faults.setdefault(place, f"{place}: {_fault(details)}" if place else _message(details))
    listed = list(faults.values())[:_MOST_FAULTS]
    if len(faults) > len(listed):
        listed.append(f"and {len(faults) - len(listed)} more")
    return "; ".join(listed)


def _fault(details: ErrorDetails) -> str:
    if details["type"] == "missing" or (details["input"] is None and details["type"] != "extra_forbidden"):
        return "missing"
    return f"{_message(details)}: {shown(details['input'])}"


def _message(details: ErrorDetails) -> str:
    message = _MESSAGES.get(details["type"], details["msg"])
    for lead in ("Value error, ", "Assertion failed, ", "Input "):
        message = message.removeprefix(lead)
    return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"
