"""The progress bar of a long simulation."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to tell how many pods are done. Only a terminal shows the bar, once the run proves long."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("Placing pods", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
    task, due = bar.add_task("", total=total), time.monotonic() + _QUIET_SECONDS

    def show(done: int) -> None:
        bar.update(task, completed=done)
        if time.monotonic() > due:
            bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
