"""Shows progress bars on standard error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from rich.progress import BarColumn, DownloadColumn, Progress, ProgressColumn, TextColumn, TimeElapsedColumn

from bucketload.cli.output.terminal import err, text
from bucketload.client import LocalFile, Phase


@contextmanager
def upload_bar(files: Sequence[LocalFile]) -> Iterator[Callable[[int], None]]:
    """Show a bar for the bytes of `files`. Yields the function to call with the size of each piece sent."""
    with _progress(DownloadColumn()) as progress:
        bar = progress.add_task("uploading", total=sum(file.path.stat().st_size for file in files))
        yield partial(progress.advance, bar)


@contextmanager
def job_bar(key: str, phase: Callable[[], Phase]) -> Iterator[Callable[[], None]]:
    """Show a bar for the job of the object `key`. Yields the function that brings it up to date from `phase`."""
    with _progress(TextColumn("{task.fields[amount]}")) as progress:
        shown = ""

        def refresh() -> None:
            nonlocal shown
            if progress.disable:
                return
            now = phase()
            if now.name != shown:
                # Each phase gets a new bar, since Rich cannot take a bar's total away.
                for bar in progress.task_ids:
                    progress.remove_task(bar)
                progress.add_task(f"{text(key).plain}  {now.name}", total=now.total, amount="")
                shown = now.name
            amount = "" if now.total is None else f"{now.done:,}/{now.total:,}"
            progress.update(progress.task_ids[0], completed=now.done, amount=amount)

        yield refresh


def _progress(amount: ProgressColumn) -> Progress:
    console = err()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), amount, TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
