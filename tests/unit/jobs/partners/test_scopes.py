"""A feed with placeholders has a scope for each partner's folder."""

import json

import pytest
from pydantic import Field, create_model

from bucketload import Feed, item_key
from bucketload.feeds import FeedError, load_feeds
from bucketload.ledger.scopes import known_scopes
from bucketload.testing import load
from tests.support.partners import PREFIX, Marketplace, Offer, offers


def test_each_partners_snapshot_deletes_only_its_own_items():
    stack = Marketplace(snapshot=True)
    stack.send("acme", {"a": 1, "b": 2})
    report = stack.send("beta", {"a": 3})
    assert (report["status"], report["feed"], report["scope"]) == ("succeeded", PREFIX, {"supplier": "beta"})
    assert stack.send("acme", {"a": 1})["deleted"] == 1
    assert (stack.prices("acme"), stack.prices("beta")) == ({"a": 1}, {"a": 3})
    assert {item["_pk"]: item["supplier"] for item in stack.items()} == {
        "suppliers/acme/#a": "acme",
        "suppliers/beta/#a": "beta",
    }


def test_a_handler_gets_the_values_of_several_placeholders():
    stack = Marketplace(prefix="{region}/in/{supplier}/", handler=lambda row, context: dict(row) | context.scope)
    assert stack.load("eu/in/acme/deeper/1.csv", offers({"a": 1}))["scope"] == {"region": "eu", "supplier": "acme"}
    assert [(item["_pk"], item["region"]) for item in stack.items()] == [("eu/in/acme/#a", "eu")]


@pytest.mark.parametrize("settings", [{}, {"snapshot": True}])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("1.csv", "id,price,Supplier\na,1,acme\nb,2,\nc,3,beta\n"),
        ("1.jsonl", '{"id":"a","price":1}\n{"id":"b","price":2,"supplier":null}\n{"id":"c","price":3,"SUPPLIER":"b"}'),
    ],
)
def test_a_row_that_names_another_partner_is_rejected(settings, name, content):
    stack = Marketplace(**settings)
    report = stack.load(f"suppliers/acme/{name}", content)
    assert {key: item["supplier"] for key, item in stack.fields().items()} == {"a": "acme", "b": "acme"}
    assert "the file is in the folder of 'acme'" in stack.rejects(report)[0].reason


def test_the_value_fills_a_field_with_an_alias_and_a_type_and_beats_a_partition():
    stack = Marketplace(model=create_model("Stored", __base__=Offer, supplier=(int, Field(alias="Vendor no"))))
    stack.load("suppliers/7/Vendor no=8/1.csv", offers({"a": 1}))
    assert stack.fields()["a"]["supplier"] == 7


def test_without_a_model_the_value_fills_only_a_key():
    stack = Marketplace(model=None, key=("id", "supplier"))
    stack.send("acme", {"a": 1})
    assert stack.items()[0]["_sk"] == "acme"
    stack = Marketplace(model=None)
    assert stack.send("acme", "id,supplier\na,\nb,beta\n")["rejected"] == 1
    assert stack.fields() == {"a": {"id": "a"}}


@pytest.mark.parametrize("key", ["suppliers/1.csv", "suppliers//1.csv"])
def test_a_file_beside_the_partners_folders_is_refused_even_if_a_feed_takes_everything(key):
    stack = Marketplace(Feed(prefix=""))
    report = stack.load(key, offers({"a": 1}))
    assert (report["status"], stack.items()) == ("refused", [])
    assert "lies beside the folders of 'suppliers/{supplier}/'" in report["error"]


@pytest.mark.parametrize("name", ["ACME", "ac me", "acme ", "ac\u200bme", " ", "..", "x" * 201])
def test_a_name_that_looks_like_a_known_one_or_like_none_is_refused(name):
    stack = Marketplace()
    stack.send("acme", {"a": 1})
    assert (stack.send(name, {"b": 2})["status"], len(stack.items())) == ("refused", 1)


def test_a_refused_file_does_not_take_the_name():
    stack = Marketplace()
    assert stack.send("Acme", "wrong\n1\n")["status"] == "refused"
    assert stack.send("acme", {"a": 1})["status"] == "succeeded"


def test_a_new_partner_beyond_the_limit_is_refused_and_known_ones_go_on(monkeypatch):
    monkeypatch.setattr(known_scopes, "MOST_SCOPES", 2)
    stack = Marketplace()
    reports = [stack.send(name, {"a": 1}) for name in ("a", "b", "c", "a")]
    assert [report["status"] for report in reports] == ["succeeded", "succeeded", "refused", "succeeded"]
    assert "already has the 2 scopes" in reports[2]["error"]


def test_names_with_any_characters_keep_keys_of_their_own():
    names = ["a#b", "a*23b", "a*2A23b", "#", "{supplier}s", "Müller & Söhne", "北京", "100%"]
    stack = Marketplace(Feed(prefix="old/", name="suppliers/", key="id"), snapshot=True)
    stack.load("old/1.csv", "id\n/#x\n")
    for price, name in enumerate(names, 1):
        assert stack.send(name, {"x": price})["scope"] == {"supplier": name}
        assert stack.send(name, {"x": price})["unchanged"] == 1
    stored = {item["_pk"]: item.get("price") for item in stack.items()}
    assert [stored[item_key(f"suppliers/{name}/", "x")["_pk"]] for name in names] == list(range(1, 9))
    assert len(stored) == 9


def test_a_name_stands_for_the_prefix_so_that_the_prefix_can_change():
    stack = Marketplace(name="offers", snapshot=True)
    assert stack.send("acme", {"a": 1})["feed"] == "offers"
    stack.feeds = [Feed(prefix="in/{supplier}/", name="offers", model=Offer, key="id", snapshot=True)]
    assert stack.load("in/acme/1.csv", offers({"a": 1}))["unchanged"] == 1
    assert [item["_pk"] for item in stack.items()] == ["offers/acme/#a"]


def test_a_partners_first_snapshot_scans_only_if_it_has_loaded_before():
    stack = Marketplace()
    stack.send("acme", {"a": 1, "b": 1})
    stack.feeds = [Feed(prefix=PREFIX, model=Offer, key="id", snapshot=True)]
    stack.send("beta", {"a": 2})
    assert stack.account.calls["scan"] == 0
    stack.send("acme", {"a": 1}, approve=True)
    assert (stack.prices("acme"), stack.prices("beta")) == ({"a": 1}, {"a": 2})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prefix": "s/x-{a}/"}, "whole folder's name"),
        ({"prefix": "s/{a}"}, "with a slash after it"),
        ({"prefix": "s/{}/"}, "whole folder's name"),
        ({"prefix": "{a}/{a}/"}, "twice"),
        ({"prefix": "{_pk}/"}, "keeps for itself"),
        ({"prefix": "{a}/{b}/", "name": "{a}/"}, "each of the prefix's once"),
        ({"prefix": "{a}/{b}/", "name": "{a}-{b}"}, "set apart by slashes"),
    ],
)
def test_a_mistake_in_a_placeholder_is_explained(settings, cause):
    with pytest.raises(FeedError, match=cause):
        Feed(**settings)


@pytest.mark.parametrize(
    ("other", "collides"),
    [
        ({"prefix": "s/acme/"}, False),
        ({"prefix": "s/{b}/", "pattern": "*.csv", "name": "t"}, False),
        ({"prefix": "s/acme/", "pattern": "*.csv"}, True),
        ({"prefix": "t/", "name": "s/acme/"}, True),
        ({"prefix": "{b}/acme/"}, True),
    ],
)
def test_feeds_that_could_store_under_one_label_are_refused(tmp_path, other, collides):
    path = tmp_path / "feeds.py"
    path.write_text(f"from bucketload import Feed\nFEEDS = [Feed(prefix='s/{{a}}/'), Feed(**{other})]")
    if collides:
        with pytest.raises(FeedError, match="would collide"):
            load_feeds(path)
    else:
        assert len(load_feeds(path)) == 2


@pytest.mark.parametrize("settings", [{}, {"snapshot": True}])
def test_the_testing_module_keeps_partners_apart_as_a_stack_does(tmp_path, settings):
    table = tmp_path / "table.json"
    stack = Marketplace(mode="replace", **settings)
    table.write_text(json.dumps(stack.account.dynamodb.describe_table(TableName="shop"), default=str))
    loaded = None
    for supplier, prices in [("acme", {"a": 1, "b": 2}), ("beta", {"a": 3, "c": 4}), ("acme", {"a": 5})]:
        path = tmp_path / "suppliers" / supplier / "night.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(offers(prices))
        loaded, report = load(stack.feeds[0], path, table=table, after=loaded), stack.send(supplier, prices)
        assert {item["id"]: item for item in loaded.items} == stack.fields("shop")
        assert (loaded.rejects, loaded.report.written) == (stack.rejects(report), report["written"])
    more = load(
        stack.feeds[0], [{"id": "a", "price": 1}, {"id": "d", "price": 1}], after=loaded, scope={"supplier": "x"}
    )
    assert (more.report.rejected, more.items[-1]["supplier"]) == (1, "x")
