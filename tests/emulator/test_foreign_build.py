"""The emulator runs functions on its own Python."""

import io
import zipfile

import pytest

from bucketload.local import deploy
from bucketload.local.emulator import LocalError, emulator
from tests.support.stacks import ROOT


def test_code_built_for_another_python_fails_the_deploy_and_names_the_one_needed(monkeypatch):
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as bundle:
        bundle.writestr("pydantic_core/_pydantic_core.cpython-39-x86_64-linux-gnu.so", "")
    monkeypatch.setattr(deploy, "_bundle", lambda *_: code.getvalue())
    with emulator() as running, pytest.raises(LocalError, match=r"cpython-39.*Python 3\.13"):
        deploy.deploy(running.aws(), "bucketload", ROOT / "src/feeds.py", {})
