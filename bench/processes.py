"""The memory and CPU time of a running program, and waiting for things."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from bench.samples import require
from stowage_cli.sandbox import Component

PATIENCE_SECONDS = 600


def memory_mib(component: Component, *, peak: bool = False) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{component.pid}/status").read_text().splitlines())
    return int(fields["VmHWM" if peak else "VmRSS"].split()[0]) / 1024


def cpu_seconds(component: Component) -> float:
    fields = Path(f"/proc/{component.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def seconds_to_ready(component: Component) -> float:
    """Of one that was just started without waiting."""
    started = time.perf_counter()
    component.wait_ready(PATIENCE_SECONDS)
    return time.perf_counter() - started


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.05)


def wait_quiet(components: Iterable[Component], longest: float) -> None:
    """Until they have finished with what came before. One that is never quiet is measured as it is."""
    running = [component for component in components if component.running]
    deadline, used = time.monotonic() + longest, sum(map(cpu_seconds, running))
    while time.monotonic() < deadline:
        time.sleep(0.1)
        before, used = used, sum(map(cpu_seconds, running))
        if used - before < 0.025:
            return
