"""The files that a user edits and reads."""

import ast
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


def test_a_jobs_flags_are_tested_in_a_dozen_files_at_most():
    """Any other file asks the job's kind or its route. A feed's settings of the same names do not count."""
    flags = {"preview_of", "undoes", "amends", "asked_to_amend", "reviewed", "snapshot"}

    def conditions(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.If | ast.IfExp | ast.While):
                yield node.test
            elif isinstance(node, ast.BoolOp | ast.Compare):
                yield node
            elif isinstance(node, ast.comprehension):
                yield from node.ifs

    def tests_a_flag(path):
        used = (node for test in conditions(ast.parse(path.read_text())) for node in ast.walk(test))
        owners = {ast.unparse(node.value) for node in used if isinstance(node, ast.Attribute) and node.attr in flags}
        return any(not owner.endswith("feed") for owner in owners)

    package = ROOT / "src/bucketload"
    found = [path for path in package.rglob("*.py") if path.parent.name != "settings" and tests_a_flag(path)]
    assert package / "ledger/routes/__init__.py" in found
    assert len(found) <= 12, [str(path.relative_to(package)) for path in found]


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
