"""The files that a user edits and reads."""

import re

import grimp
import pytest

from bucketload import Feed
from bucketload.feeds import load_feeds
from tests.support.stacks import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_feeds_file_has_no_mistake():
    assert all(isinstance(feed, Feed) for feed in load_feeds(ROOT / "src/feeds.py"))


def test_no_module_is_in_an_import_circle():
    """The graph includes the imports that stand inside functions or under TYPE_CHECKING."""
    graph = grimp.build_graph("bucketload", cache_dir=None)
    imports = [(module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)]
    assert ("bucketload.client.stack", "bucketload.client.sweep") in imports
    assert [(module, other) for module, other in imports if graph.chain_exists(other, module)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_python_in_the_docs_is_from_real_files_and_links_lead_somewhere(page):
    sources = [file.read_text() for file in [ROOT / "src/feeds.py", *ROOT.glob("examples/**/*.py")]]
    lines = {line.strip(" ,") for source in sources for line in source.splitlines()}
    content = page.read_text()
    for snippet in re.findall(r"```python\n(.*?)```", content, re.DOTALL):
        assert {line.strip(" ,") for line in snippet.splitlines()} <= lines
    links = re.findall(r"\]\((?!https?:)([^)#]+)", content)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_docs_name_every_setting_of_a_feed():
    page = (ROOT / "docs/reference/feeds.md").read_text()
    assert [name for name in Feed.__dataclass_fields__ if f"`{name}`" not in page] == []
