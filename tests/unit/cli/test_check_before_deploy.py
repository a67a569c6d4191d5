"""What works on this machine, and would keep the deployed functions from starting."""

import re

import pytest

from tests.support.stacks import ROOT, bucketload


@pytest.fixture
def check(tmp_path):
    def in_project(imports="", requirements="", **files):
        files = {
            "a.csv": "a\n1\n",
            "src/feeds.py": f"{imports}\nFEEDS = []\n",
            "src/requirements.txt": (ROOT / "src/requirements.txt").read_text() + requirements,
        } | files
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return bucketload("check", "a.csv", cwd=tmp_path)

    return in_project


def test_each_import_that_the_requirements_lack_is_named_with_its_place_and_its_package(check):
    modules = {
        "src/lookups/__init__.py": "from . import rates",
        "src/lookups/rates.py": "def fetch():\n    import typer\n    import nowhere_installed",
    }
    done = check("import json, pydantic, lookups\nfrom yaml import safe_load", **modules)
    assert re.findall(r"(\w+\.py), line (\d): (\w+) is imported.*Add (.*) at", done.stderr) == [
        ("feeds.py", "2", "yaml", "PyYAML"),
        ("rates.py", "2", "typer", "typer"),
        ("rates.py", "3", "nowhere_installed", "its package"),
    ]
    assert done.returncode == 1


def test_imports_that_the_build_installs_or_that_lambda_can_do_without_pass(check):
    imports = """
import typing, dateutil, pluggy, yaml, bucketload
if typing.TYPE_CHECKING:
    import typer
try:
    import rich
except ImportError:
    pass
def later():
    import PIL
"""
    requirements = "Pytest>=2  # brings pluggy\n-r more.txt\nPillow\n"
    done = check(
        imports, requirements, **{"src/more.txt": "pyyaml \\\n  --hash=sha256:0", "src/unused.py": "import moto"}
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("sections", "differ"),
    [
        ({"deploy": "Architecture=x86_64"}, True),
        ({"global": "Architecture=x86_64", "deploy": "MaxWorkers=4"}, True),
        ({"global": "Architecture=x86_64"}, False),
    ],
)
def test_a_samconfig_that_builds_for_one_architecture_and_deploys_to_another_is_named(check, sections, differ):
    config = "".join(f'[prod.{name}.parameters]\nparameter_overrides = "{pair}"\n' for name, pair in sections.items())
    done = check(**{"samconfig.toml": f"version = 0.1\n{config}"})
    assert (done.returncode, "[prod.global.parameters]" in done.stderr) == (int(differ), differ)
