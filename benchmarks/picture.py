"""The README's picture: what `make demo` really prints."""

import io
import re

from rich.console import Console
from rich.text import Text

from benchmarks.publish import DOCS
from tests.support.stacks import bucketload

COMMAND = ("run", "examples/orders.csv", "--prefix", "orders/")


def main() -> None:
    done = bucketload(*COMMAND, env={"FORCE_COLOR": "1", "TERM": "xterm"})
    assert done.returncode == 3, done.stderr
    console = Console(record=True, width=124, file=io.StringIO())
    console.print(Text(f"$ bucketload {' '.join(COMMAND)}", "bold"))
    console.print(Text.from_ansi(done.stdout.rstrip()))
    # The picture is to load no font from elsewhere.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="make demo"), flags=re.DOTALL)
    (DOCS / "img/demo.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
