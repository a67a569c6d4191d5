"""The commands use only the public client, and its page names all of it."""

import ast
import inspect
import re
from fnmatch import fnmatch

from bucketload import client
from bucketload.client import Stack
from tests.support.stacks import ROOT

CLI = ROOT / "src/bucketload/cli"
# These members of `Stack` are for the client's own modules.
INTERNAL = {"aws", "ledger", "store", "route", "start", "start_job", "execution", "ignored"}
# These files work without a deployed stack, or are shared with commands that must start without boto3.
WITHOUT_A_STACK = [
    *(f"commands/{name}.py" for name in ("backtest", "check", "estimate", "init", "new", "serve")),
    *(f"output/{name}.py" for name in ("columns", "estimates", "feeds_file", "reports")),
    "reading_options.py",
    *("files.py", "local_project.py", "local_stack.py", "object_keys.py", "problems.py", "project/*", "starter/*"),
    "reloading.py",
]
TEXT_HELPERS = ("bucketload.exact_json.", "bucketload.error_text.", "bucketload.cost.bill.dollars.")


def internals_in(source):
    allowed = (
        "bucketload.cli.",
        "bucketload.console.",
        # This module knows the command's own release, and nothing of a stack.
        "bucketload.project.",
        *TEXT_HELPERS,
        *(f"bucketload.client.{name}." for name in client.__all__),
    )
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{start}{alias.name}." for alias in node.names)
            yield from (name for name in names if name.startswith("bucketload.") and not name.startswith(allowed))
        elif isinstance(node, ast.Attribute) and "stack" in ast.unparse(node.value) and node.attr in INTERNAL:
            yield ast.unparse(node)


def test_the_commands_that_work_on_a_stack_use_only_the_public_client():
    assert len(list(internals_in("from bucketload.client.stack import Stack\nstack.ledger"))) == 2
    names = (path.relative_to(CLI).as_posix() for path in CLI.rglob("*.py"))
    checked = [name for name in names if not any(fnmatch(name, pattern) for pattern in WITHOUT_A_STACK)]
    assert "commands/show_jobs.py" in checked
    assert [(name, used) for name in checked for used in internals_in((CLI / name).read_text())] == []


def test_the_reference_names_every_public_method_and_type():
    page = (ROOT / "docs/reference/client.md").read_text()
    methods = {name for name, _ in inspect.getmembers(Stack) if not name.startswith("_")} - INTERNAL
    assert [name for name in sorted({*methods, *client.__all__}) if not re.search(rf"[`. ]{name}[`(.]", page)] == []
