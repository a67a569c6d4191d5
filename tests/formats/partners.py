"""What format 3 has beyond format 2: scopes, owners, learned limits, decisions, erased keys and retirements."""

from tests.formats import history
from tests.support.partners import Marketplace
from tests.support.reads import client_of

USUAL = {f"a{number}": 1 for number in range(40)}
CUT = {key: price for key, price in USUAL.items() if key not in ("a35", "a36", "a37", "a38")}


def night(price):
    return USUAL | {"a0": price}


def stack_for():
    return Marketplace(mode="replace", snapshot=True)


def record():
    stack, reports = stack_for(), {}
    for price in range(1, 6):
        reports["last"] = stack.send("acme", night(price))
    reports["held"] = stack.send("acme", CUT | {"a0": 5})
    reports["rejected"] = stack.send("no#1", {"a1": 2, "b": 2, "erased": 2})
    stack.send("gone", {"c": 3})
    reports["retirement"] = stack.run({"retire": "suppliers/gone/"})
    client_of(stack).erase("suppliers/no#1/", "erased", reason="on request")
    return history.contents_of(stack, reports)


def restore(stored):
    return history.restore(stored, stack_for())
