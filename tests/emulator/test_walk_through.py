"""Runs the commands of docs/tutorial.md, as they stand on the page."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from decimal import Decimal

from tests.support.stacks import ROOT, deployed

# The page's commands, on the Python that runs the tests.
PROGRAMS = 'bucketload() { "$PYTHON" -m bucketload "$@"; }; python() { "$PYTHON" "$@"; }; '


def test_the_walk_through_ends_with_tuesdays_prices_in_the_table(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    folder, variables, stack, counts = tmp_path, os.environ | {"PYTHON": sys.executable}, None, []
    with ExitStack() as cleanup:
        for line in "".join(blocks).splitlines():
            if line.startswith("cd "):
                folder /= line.removeprefix("cd ")
            elif line == "bucketload local":
                # The same stack, on a free port.
                stack = cleanup.enter_context(deployed(folder / "src/feeds.py"))
                variables |= stack.emulator.variables
            else:
                command = ["bash", "-c", PROGRAMS + line]
                done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=variables, timeout=180)
                status = int(line.partition("# exits with ")[2] or 0)
                assert done.returncode == status, f"{line}\n{done.stdout}\n{done.stderr}"
                if stack:
                    counts.append(len(stack.fields("", by="sku")))
        prices = stack.fields("", by="sku")
    assert counts == [20, 20, 20, 20, 20, 20, 8, 20, 20], "only the approval deletes, and the undo restores"
    assert (prices["001"]["price"], "020" in prices, "021" in prices) == (Decimal("6.00"), False, True)
