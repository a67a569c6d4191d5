import os
import subprocess
import sys

import pytest
from pydantic import AliasChoices, BaseModel, Field, RootModel, computed_field

from bucketload import Feed
from bucketload.feeds import FeedError


class Order(BaseModel):
    order_id: str = Field(validation_alias=AliasChoices("Nr", "Number"))

    @computed_field
    def slug(self) -> str:
        return self.order_id.lower()


class Reserved(BaseModel):
    _pk: str


class Unfinished(BaseModel):
    part: "Nowhere"  # noqa: F821


async def waits(record): ...


def yields(record):
    yield record


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"prefix": 5}, "prefix must be text"),
        ({"prefix": "/a/"}, "Use 'a/'"),
        ({"prefix": "s3://b/a/"}, "after the bucket"),
        ({"prefix": "a/*.csv"}, "no wildcards"),
        ({"prefix": "a#b/"}, "Give the feed a name"),
        ({"name": "a#b"}, "another name"),
        ({"key": ("a", "b", "c")}, "or a pair"),
        ({"key": ("a", "a")}, "twice"),
        ({"key": "_pk"}, "keeps for itself"),
        ({"key": "Nr", "model": Order}, "The fields are: order_id, slug"),
        ({"model": dict}, "pydantic.BaseModel"),
        ({"model": RootModel[int]}, "RootModel"),
        ({"model": Reserved}, "model field '_pk'"),
        ({"model": Unfinished}, "'Nowhere', which is not defined"),
        ({"handler": "check"}, "must be a function"),
        ({"handler": waits}, "async"),
        ({"handler": yields}, "cannot yield"),
        ({"handler": lambda: None}, "must take"),
        ({"handler": lambda a, b, c: None}, "must take"),
        ({"format": "doc"}, "unknown format"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"encoding": "base64"}, "unknown encoding"),
        ({"delimiter": '|"'}, "without a quote"),
        ({"delimiter": ""}, "one or more characters"),
        ({"columns": []}, "list of names"),
        ({"columns": "a,b"}, "list of names"),
        ({"columns": ["a", "a"]}, "twice"),
        ({"short_rows": "("}, "True or False"),
        ({"chunk_records": 50_001}, "1 to 50,000"),
        ({"threads": 0}, "1 to 64"),
        ({"threads": True}, "1 to 64"),
        ({"decimal": ";"}, "decimal must be"),
        ({"date_order": "ymd"}, "date_order must be"),
    ],
)
def test_a_mistake_in_a_feed_is_explained(settings, words):
    with pytest.raises(FeedError, match=words):
        Feed(**{"prefix": "a/"} | settings)


def test_a_feed_goes_by_its_name_or_else_its_prefix():
    assert (Feed(prefix="a/").label, Feed(prefix="a#/", name="b").label) == ("a/", "b")


def test_the_reader_is_told_every_name_that_the_feed_looks_for():
    options = Feed(prefix="a/", model=Order, key=["slug", "order_id"], columns=["Nr"]).read_options()
    assert (options.expected, options.columns) == (("Nr", "Number", "order_id", "slug"), ("Nr",))


@pytest.mark.slow
def test_importing_bucketload_imports_no_heavy_library():
    code = "import sys, bucketload; print({'pydantic', 'boto3', 'orjson'} & set(sys.modules))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "set()\n"
