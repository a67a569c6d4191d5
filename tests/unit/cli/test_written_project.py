"""What `init` writes is whole: its links, its sample events and its smoke test."""

import re
import subprocess
import sys

import pytest

from tests.support.stacks import ROOT, bucketload

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    assert bucketload("init", folder).returncode == 0
    return folder


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())


def python(project, *arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=project)


def test_every_link_leads_somewhere(project):
    targets = [page.parent / link for page in project.rglob("*.md") for link in links(page)]
    assert targets
    assert [target for target in targets if not target.exists()] == []


def test_links_to_pages_and_examples_are_kept(project):
    for page in ROOT.glob("docs/**/*.md"):
        folders = {link: (page.parent / link).resolve().relative_to(ROOT).parts[0] for link in links(page)}
        wanted = {link for link, folder in folders.items() if folder in ("docs", "examples")}
        assert wanted <= set(links(project / page.relative_to(ROOT))), page.name


def test_the_sample_events_come_with_their_seed(project):
    assert {path.name for path in project.glob("events/*.json")} == {path.name for path in ROOT.glob("events/*.json")}
    assert "--stack" in python(project, "events/seed.py", "--help").stdout


def test_the_smoke_test_has_its_imports_and_runs_only_when_it_is_named(project):
    collect = ("-m", "pytest", "--collect-only", "--quiet")
    named = python(project, *collect, "tests/smoke/end_to_end.py")
    assert named.returncode == 0, named.stdout
    assert python(project, *collect, "tests/smoke").returncode == pytest.ExitCode.NO_TESTS_COLLECTED
