from decimal import Decimal

import pytest

from tests.support.stacks import ROOT, books, bucketload, json_lines

FEEDS = """
from pathlib import Path
from bucketload import Feed, Reject

def handle(record):
    print("chatter")
    Path("side-effect").touch()
    if record["v"] == "boom":
        raise KeyError("v")
    return {"code": record["id"].upper(), **record}

FEEDS = [Feed(prefix="computed/", key="code", handler=handle), Feed(prefix="pair/", key=("shop", "id"))]
"""


def check(tmp_path, content, *arguments):
    (tmp_path / "feeds.py").write_text(FEEDS)
    (tmp_path / "a.csv").write_text(content)
    return bucketload("check", tmp_path / "a.csv", "--feeds", tmp_path / "feeds.py", *arguments)


@pytest.mark.slow
def test_the_typed_example_gives_its_items_and_its_reject():
    folder = ROOT / "examples/typed"
    done = bucketload(
        "check", folder / "accounts.csv", "--prefix", "accounts", "--feeds", folder / "feeds.py", "--json"
    )
    (found,) = json_lines(done.stdout)
    assert (done.returncode, books(found)) == (3, {"read": 3, "written": 2, "rejected": 1})
    assert [{name: value for name, value in item.items() if name[0] != "_"} for item in found["sample"]] == [
        {
            "account_id": "00017",
            "tier": "gold",
            "balance": Decimal("1234.5"),
            "opened": "2024-01-31",
            "address": {"city": "Köln", "postcode": "50667"},
            "tags": ["export", "trade"],
        },
        {"account_id": "00018", "tier": "basic", "balance": 12.5, "opened": "2024-02-01", "closed": "2024-04-23"},
    ]
    assert found["reject_groups"] == [{"reason": "balance: not a number: 'n/a'", "count": 1, "lines": [5]}]


def test_the_handler_runs_only_when_asked(tmp_path):
    content = "id,v\na,1\nA,2\nb,boom\n"
    (unasked,) = json_lines(check(tmp_path, content, "--prefix", "computed", "--json").stdout)
    assert (books(unasked), len(unasked["notes"])) == ({"read": 3, "written": 3}, 2)
    assert not (tmp_path / "side-effect").exists()
    done = check(tmp_path, content, "--prefix", "computed", "--json", "--run-handler")
    (asked,) = json_lines(done.stdout)
    assert (tmp_path / "side-effect").exists()
    assert books(asked) == {"read": 3, "written": 1, "superseded": 1, "unprocessed": 1}
    assert (done.returncode, asked["error"]) == (1, "computed/a.csv, line 4: KeyError: 'v' (feeds.py, line 9)")


def test_repeated_keys_hot_partitions_and_kinds_of_reject_are_shown(tmp_path):
    rows = [*(f"big,{n}" for n in range(2500)), "small,1", "big,7", *(f"x,{n},surplus" for n in range(9)), ",1"]
    content = "\n".join(["shop,id", *rows])
    (found,) = json_lines(check(tmp_path, content, "--prefix", "pair", "--json").stdout)
    assert found["repeated_keys"] == [{"key": "pair/#big / 7", "rows": 2, "first_line": 9, "last_line": 2503}]
    assert found["hot_keys"] == [{"key": "pair/#big", "write_units": 2501, "seconds": 3}]
    assert [(group["count"], len(group["lines"])) for group in found["reject_groups"]] == [(9, 5), (1, 1)]


@pytest.mark.slow
def test_what_a_file_holds_stays_text_in_a_terminal(tmp_path):
    (tmp_path / "a.csv").write_text("[bold]a,b\n\x1b]0;title\x07[/red]:smile:,\u202eevil\x9b2J\n")
    shown = bucketload("check", tmp_path / "a.csv", env={"FORCE_COLOR": "1"}).stdout
    assert '"[bold]a": "\\u001b]0;title\\u0007[/red]:smile:"' in shown
    assert not set(shown) & set("\x07\u202e\x9b")


@pytest.mark.slow
def test_a_refusal_and_a_mistake_in_the_feeds_file_are_plain_words(tmp_path):
    refused = check(tmp_path, "name\nx\n", "--prefix", "pair")
    assert (refused.returncode, "refused" in refused.stdout, "'name'" in refused.stdout) == (1, True, True)
    (tmp_path / "feeds.py").write_text("FEEDS = [\n")
    broken = bucketload("check", tmp_path / "a.csv", "--feeds", tmp_path / "feeds.py")
    assert (broken.returncode, broken.stderr.count("\n"), "line 1" in broken.stderr) == (1, 1, True)
