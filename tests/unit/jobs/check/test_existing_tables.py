from decimal import Decimal
from enum import StrEnum

import pytest
from pydantic import BaseModel

from bucketload import Feed
from bucketload.cli.local_project import DescribedTable
from bucketload.jobs.check.dry_run import StackStandIn, dry_run
from tests.support.account import SHOP


class Price(BaseModel):
    sku: str
    price: Decimal
    promo: str | None = None


@pytest.fixture
def rehearse(tmp_path):
    def rehearse(content, **settings):
        (tmp_path / "a.csv").write_text(content)
        feed = Feed(prefix="", table="shop", **settings)
        return dry_run(
            tmp_path / "a.csv", "a.csv", feed, StackStandIn(DescribedTable.read(SHOP).shape), run_handler=True
        )

    return rehearse


def test_a_merge_refuses_a_file_that_lacks_what_a_computed_field_may_come_from(rehearse):
    def handler(row):
        return {"PK": row.sku, "SK": "x", "price": row.price, "offer": row.promo}

    settings = {"mode": "merge", "model": Price, "handler": handler, "fields": ["price", "offer"]}
    assert "lacks 'promo'" in rehearse("sku,price\na,1\n", **settings).report.error
    assert rehearse("sku,price,promo\na,1,\n", **settings).report.written == 1


@pytest.mark.parametrize(
    ("fields", "more", "error"),
    [
        (None, {}, "did not return 'sku'"),
        (["prices"], {}, "did not return 'prices'"),
        (None, {"sku": "a", "extra": 1}, "returned 'extra'"),
        (None, {"sku": "a"}, None),
        (["price"], {"extra": 1}, None),
    ],
)
def test_a_slip_in_a_merges_handler_neither_removes_nor_loses_a_field(rehearse, fields, more, error):
    def handler(row):
        return {"PK": row.sku, "SK": "x", "price": row.price, **more}

    report = rehearse("sku,price,promo\na,1,\n", mode="merge", model=Price, handler=handler, fields=fields).report
    assert error in report.error if error else report.written == 1


def test_a_ttl_is_stored_in_seconds_or_its_record_is_rejected(rehearse):
    values = ["2027-01-01", "2027-01-01T01:00:00+01:00", "1798761600", "1798761600000", "soon"]
    found = rehearse("PK,SK,expires\n" + "".join(f"a,{value},{value}\n" for value in values), mode="replace")
    assert [item["expires"] for item in found.sample] == [1798761600] * 3
    assert found.report.rejected == 2


def test_a_small_index_slows_the_estimate_only_of_a_file_that_reaches_it(tmp_path):
    shop = DescribedTable.read(SHOP)
    small = [shop.description["GlobalSecondaryIndexes"][0] | {"OnDemandThroughput": {"MaxWriteRequestUnits": 2}}]
    setting = StackStandIn(shop.shape, shop.description | {"GlobalSecondaryIndexes": small})

    def seconds(index_keys):
        (tmp_path / "a.csv").write_text("PK,SK,GSI1PK,GSI1SK\n" + "".join(f"{n},x,{index_keys}\n" for n in range(100)))
        feed = Feed(prefix="", table="shop", mode="replace")
        return dry_run(tmp_path / "a.csv", "a.csv", feed, setting, run_handler=False).report.estimate.seconds

    assert (seconds(",") < 2, round(seconds("a,1"))) == (True, 100)


def test_a_handler_can_name_fields_with_an_enum(rehearse):
    column = StrEnum("Column", {"PK": "PK", "SK": "SK"})
    (item,) = rehearse("a\n1\n", mode="replace", handler=lambda row: dict.fromkeys(column, "x")).sample
    assert {type(name) for name in item} == {str}


def rename_in_dict(row):
    row["Price"] = row.pop("price")
    return row


def delete_from_model(row):
    del row.price
    return {"PK": row.sku, "SK": "x", **dict(row)}


@pytest.mark.parametrize("settings", [{"handler": rename_in_dict}, {"handler": delete_from_model, "model": Price}])
def test_a_merges_handler_that_changes_its_argument_removes_no_field(rehearse, settings):
    report = rehearse("PK,SK,sku,price,promo\na,x,a,1,\n", mode="merge", fields=["price"], **settings).report
    assert "did not return 'price'" in report.error


@pytest.mark.parametrize("kind", [str, int, float, Decimal])
def test_a_ttl_of_eight_digits_is_a_date_and_other_small_numbers_are_rejected(rehearse, kind):
    content = "PK,SK,expires\n" + "".join(f"a,{value},{value}\n" for value in (20270101, 0, 20271301, 3600, 46388))
    found = rehearse(content, mode="replace", handler=lambda row: row | {"expires": kind(row["expires"])})
    assert ([item["expires"] for item in found.sample], found.report.rejected) == ([1798761600, 0], 3)


NOT_PLAIN = ["$1", "1.000", "1,000", "1 000", "(1)", "1E+3", "1,234.5"]


def test_a_number_key_of_an_index_is_a_plain_number(rehearse):
    rows = "".join(f'a,{n},g,"{value}"\n' for n, value in enumerate(["12", "-1.5", *NOT_PLAIN]))
    found = rehearse("PK,SK,GSI1PK,GSI1SK\n" + rows, mode="replace")
    assert ([item["GSI1SK"] for item in found.sample], found.report.rejected) == ([12, -1.5], len(NOT_PLAIN))


@pytest.mark.parametrize(("decimal", "keys"), [(".", [Decimal("1.234")]), (",", [Decimal("5.678")])])
def test_a_feed_that_states_its_decimal_mark_can_have_keys_with_three_decimals(rehearse, decimal, keys):
    found = rehearse("PK;SK;GSI1SK\na;1;1.234\na;2;5,678\n", mode="replace", decimal=decimal)
    assert [item["GSI1SK"] for item in found.sample] == keys


@pytest.mark.parametrize("kind", [int, Decimal])
def test_a_number_key_under_a_model_is_a_plain_number_too(tmp_path, kind):
    class Row(BaseModel):
        id: kind
        price: Decimal

    (tmp_path / "a.csv").write_text("id,price\n" + "".join(f'"{value}",$2.50\n' for value in ["1", *NOT_PLAIN]))
    report = dry_run(
        tmp_path / "a.csv", "a.csv", Feed(prefix="", key="id", model=Row), StackStandIn(), run_handler=False
    ).report
    assert (report.written, report.rejected) == (1, len(NOT_PLAIN))
