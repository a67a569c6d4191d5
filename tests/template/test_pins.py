import tomllib
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.stacks import ROOT


def by_name(lines):
    return {found.name: found for found in (Requirement(line) for line in lines if line and line[0] != "#")}


INSTALLED = by_name(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
DEPLOYED = by_name((ROOT / "src/requirements.txt").read_text().splitlines())


@pytest.mark.parametrize("name", ["botocore", "pydantic", "pydantic-core"])
def test_a_library_whose_internals_are_used_is_installed_at_the_version_that_is_deployed(name):
    (pin,) = DEPLOYED[name].specifier
    assert (pin.operator, INSTALLED[name].specifier) == ("==", DEPLOYED[name].specifier)


def test_every_deployed_version_is_one_that_the_package_allows():
    for name in INSTALLED.keys() & DEPLOYED.keys():
        (pin,) = DEPLOYED[name].specifier
        assert pin.version in INSTALLED[name].specifier, name


def test_only_the_command_line_gets_what_aws_login_needs():
    assert (INSTALLED["botocore"].extras, DEPLOYED["botocore"].extras) == ({"crt"}, set())


def test_all_that_the_consoles_libraries_need_is_pinned():
    for name in ("apig-wsgi", "authlib", "cffi", "cryptography", "flask", "flask-wtf", "jinja2", "joserfc", "requests"):
        needs = map(Requirement, requires(name) or [])
        needed = {canonicalize_name(one.name) for one in needs if not one.marker or one.marker.evaluate({"extra": ""})}
        assert {name, *needed} <= DEPLOYED.keys()
