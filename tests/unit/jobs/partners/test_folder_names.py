"""A partner's folder is only a name, even if it looks like a partition or like another tool's folder."""

import pytest

from tests.support.partners import Marketplace, Offer, offers


class NotedOffer(Offer):
    note: str = "none"


def load_folder(stack, folder):
    stack.put(f"{folder}part-0.csv", offers({"a": 1}))
    return stack.load(f"{folder}_SUCCESS", "")


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie"])
def test_a_tables_log_counts_only_inside_the_partners_own_folder(log):
    stack = Marketplace(folder=True)
    stack.put(f"suppliers/{log}/a.csv", "x")
    assert load_folder(stack, "suppliers/acme/1/")["status"] == "succeeded"
    stack.put(f"suppliers/acme/{log}/0.json", "x")
    assert f"suppliers/acme/{log}/ shows" in load_folder(stack, "suppliers/acme/2/")["error"]


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("name", ["_delta_log", "_temporary"])
def test_a_partner_named_like_a_tools_folder_is_refused_and_not_ignored(name, folder):
    stack = Marketplace(folder=folder)
    report = load_folder(stack, f"suppliers/{name}/") if folder else stack.send(name, {"a": 1})
    assert "cannot name a supplier" in report["error"]
    assert stack.plan(stack.put(f"suppliers/acme/{name}/a.csv", "x"))[1] is None


def test_only_the_folders_inside_a_partners_fill_fields_and_get_a_note():
    stack = Marketplace(model=NotedOffer)
    assert not stack.send("note=x", {"a": 1})["notes"]
    (note,) = stack.send("note=x/note=y", {"b": 1})["notes"]
    assert note.endswith("no such column: 'note'.")
    assert {key: item["note"] for key, item in stack.fields().items()} == {"a": "none", "b": "y"}
