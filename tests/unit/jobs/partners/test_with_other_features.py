"""Placeholders together with folders, dates, groups, other formats and the commands."""

import io
import json
import runpy
import zipfile
from base64 import b64encode
from hashlib import md5

import pytest

from bucketload import Feed, testing
from bucketload.client.results import snapshot_results
from bucketload.feeds import FeedError
from tests.support import folders
from tests.support.memory.stack import up_to_apply
from tests.support.partners import PREFIX, Marketplace, Offer, as_group, offers
from tests.support.stacks import ROOT, bucketload, json_lines

EXAMPLE = ROOT / "examples/partners"
WITH_EXAMPLE = ("--feeds", EXAMPLE / "feeds.py", "--table", ROOT / "examples/shop-table.json")


def load_folder(stack, objects):
    return stack.run([stack.put(key, content) for key, content in objects.items()][-1])


def finished(stack, execution):
    while execution.tasks:
        stack.serve(execution.tasks.pop())
    execution.advance()
    return execution.report


def test_each_kind_of_folder_loads_into_its_partners_scope():
    stack = Marketplace(model=None, folder=True, snapshot=True)
    load_folder(stack, folders.spark("suppliers/a/1/", [1, 1]))
    load_folder(stack, folders.redshift("inbox", "suppliers/b/1/", [1]))
    load_folder(stack, folders.dynamodb_export("suppliers/c/", [1]))
    keys = sorted(item["_pk"].removeprefix("suppliers/") for item in stack.items())
    assert keys == ["a/#0", "a/#1", "b/#0", "c/#0"]


@pytest.mark.parametrize("name", ["secret.csv", "absent.csv"])
def test_a_manifest_that_names_another_partners_object_is_refused_whether_or_not_that_exists(name):
    stack = Marketplace(folder=True)
    stack.put("suppliers/beta/secret.csv", offers({"a": 1}))
    manifest = {"entries": [{"url": f"s3://inbox/suppliers/beta/{name}"}]}
    report = stack.load("suppliers/acme/manifest", json.dumps(manifest))
    assert (report["status"], stack.items()) == ("refused", [])
    assert "missing" not in report["error"]


def test_an_exports_manifest_does_not_tell_which_objects_the_partner_named_data_has():
    def error(exists):
        stack, objects = Marketplace(folder=True), {"suppliers/data/x.json.gz": "x"} if exists else {}
        files = {"itemCount": 1, "md5Checksum": "", "dataFileS3Key": "AWSDynamoDB/data/x.json.gz"}
        for name, content in (("files", json.dumps(files)), ("summary", '{"itemCount": 1}')):
            objects[f"suppliers/acme/manifest-{name}.json"] = content
            objects[f"suppliers/acme/manifest-{name}.md5"] = b64encode(md5(content.encode()).digest())
        return load_folder(stack, objects)["error"]

    assert "suppliers/data/x.json.gz" in error(exists=True) == error(exists=False)


def test_a_partners_name_is_not_taken_for_the_date_of_its_files():
    stack = Marketplace(dated="%Y%m%d")
    assert stack.load("suppliers/20260101/20260505.csv", offers({"a": 2}))["written"] == 1
    assert stack.load("suppliers/20260101/20260504.csv", offers({"a": 1}))["superseded"] == 1
    assert "no date" in stack.load("suppliers/20260101/new.csv", offers({"a": 3}))["error"]


def test_a_partners_name_is_no_date_in_a_test_either(tmp_path):
    (file := tmp_path / "new.csv").write_text(offers({"a": 1}))
    with pytest.raises(FeedError, match="no date"):
        testing.load(Feed(prefix=PREFIX, key="id", dated="%Y%m%d"), file, scope={"supplier": "20260101"})


def test_a_partition_is_no_whole_snapshot_even_if_the_partners_name_is_like_a_date():
    stack = Marketplace(model=None, folder=True, snapshot=True, dated="%Y%m%d")
    assert load_folder(stack, folders.spark("suppliers/20260101/dt=20260505/", [1]))["status"] == "succeeded"
    report = load_folder(stack, folders.spark("suppliers/20260101/region=eu/dt=20260506/", [1]))
    assert "region=eu/ is named like a partition" in report["error"]


@pytest.mark.parametrize("name", ['="acme"', r"\N", "{supplier}"])
def test_a_name_that_would_be_read_as_something_else_is_refused(name):
    stack = Marketplace(mode="replace")
    report = stack.send(name, {"a": 1})
    assert (report["status"], stack.items("shop")) == ("refused", [])
    assert "cannot name a supplier" in report["error"]


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.zip", zipped("../beta/supplier=beta/a.csv", offers({"a": 1})), {}),
        ("a.csv", "a,1\nb,2,beta\n", {"columns": ["id", "price"]}),
        ("a.csv", "id,price,supplier\na,1,NA\n", {"nulls": ["NA"]}),
        ("a.json", '{"Item": {"id": {"S": "a"}, "price": {"N": "1"}}}', {"format": "dynamodb-json"}),
    ],
    ids=["zip", "no header", "nulls", "DynamoDB JSON"],
)
def test_the_folder_names_the_partner_whatever_the_file_is_like(name, content, settings):
    stack = Marketplace(model=Offer, **settings)
    stack.load(f"suppliers/NA/{name}", content)
    assert stack.fields() == {"a": {"id": "a", "price": 1, "supplier": "NA"}}


@pytest.mark.parametrize("others", [{}, {"own": 1}], ids=["alone", "with a good row"])
@pytest.mark.parametrize("is_group", [False, True], ids=["list", "group"])
def test_a_record_that_loses_several_keys_at_the_last_moment_is_one_reject(others, is_group):
    handler = as_group if is_group else lambda offer: as_group(offer).items
    stack = Marketplace(mode="replace", sort_key=("line", "S"), handler=handler, deletes=True, review=True)
    first = up_to_apply(stack, stack.event("acme", {"g": 3} | others))
    stack.send("beta", {"g": 2})
    report = finished(stack, first)
    # The third line of a list was free and is written, so the file cannot be called refused.
    status = "refused" if is_group and not others else "partial"
    assert (report["status"], report["rejected"], report["written"]) == (status, 1, len(others))
    assert sum(one["id"] == "g" for one in stack.items("shop")) == (2 if is_group else 3)


def test_the_results_of_a_snapshot_lack_an_item_that_another_partner_got_first():
    stack = Marketplace(mode="replace", snapshot=True)
    earlier = stack.event("beta", {"x": 2})
    first = up_to_apply(stack, stack.event("acme", {"a": 1, "x": 1}))
    stack.run(earlier)
    job = stack.ledger.job(finished(stack, first)["job"])
    found = snapshot_results(stack.account.dynamodb, stack.results, job, stack.ledger, stack.store)
    assert [item["id"] for item in found] == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "backtest", "run"])
def test_a_prefix_that_still_has_its_placeholder_gets_an_example(command):
    done = bucketload(command, EXAMPLE / "acme.csv", "--prefix", PREFIX, *WITH_EXAMPLE)
    assert done.returncode == 2
    assert "--prefix suppliers/SUPPLIER/" in done.stderr


@pytest.mark.slow
def test_check_refuses_a_name_that_a_stack_would_refuse():
    done = bucketload("check", EXAMPLE / "acme.csv", "--prefix", "suppliers/../", *WITH_EXAMPLE, "--json")
    assert "cannot name a supplier" in json_lines(done.stdout)[0]["error"]


def test_the_examples_own_test_passes():
    runpy.run_path(str(EXAMPLE / "test_suppliers.py"))["test_a_supplier_cannot_take_the_product_of_another"]()


@pytest.mark.slow
def test_new_writes_a_feed_with_a_placeholder():
    assert f'prefix="{PREFIX}"' in bucketload("new", EXAMPLE / "acme.csv", "--prefix", PREFIX).stdout
