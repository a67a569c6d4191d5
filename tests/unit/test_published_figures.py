"""The benchmarks take the targets and the README's figures from the tables in the docs."""

import pytest

from benchmarks import publish


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "DOCS", tmp_path)
    monkeypatch.setattr(publish, "SCALE", 1)
    monkeypatch.setattr(publish, "_drafts", {})
    (tmp_path / "a.md").write_text("Before\n<!-- t -->\n<!-- /t -->\nAfter\n")
    return tmp_path / "a.md"


TABLE = publish.table(["Case", "Side", "Time"], [["A", "x", "1"], ["", "y", "2"], ["B", "x", "3"], ["", "y", "**4**"]])


def test_a_published_figure_is_found_by_its_row_and_column(page):
    publish.publish("a.md", "t", TABLE)
    assert page.read_text() == f"Before\n<!-- t -->\n{TABLE}\n<!-- /t -->\nAfter\n"
    assert [publish.published("a.md", "t", [case, "y"], "Time") for case in "AB"] == ["2", "4"]
    with pytest.raises(LookupError, match="Run its benchmark first"):
        publish.published("a.md", "t", ["C"], "Time")


def test_a_trial_run_reads_its_own_figures_and_leaves_the_docs_alone(page, monkeypatch):
    monkeypatch.setattr(publish, "SCALE", 0.01)
    before = page.read_text()
    publish.publish("a.md", "t", TABLE)
    assert publish.published("a.md", "t", ["B"], "Time") == "3"
    assert page.read_text() == before
