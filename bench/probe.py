"""The `stowage` command, with two instruments that cannot be had from outside the process.

It logs garbage collections and lists of pods, and on SIGUSR1 it is told that its watch of pods has expired.
"""

import gc
import json
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from unittest.mock import patch

from stowage.api.kinds import POD
from stowage.kube import KubeClient, Reflector
from stowage_cli.main import main
from stowage_cli.sandbox import Component

_MARK = "probe: "
_GONE = json.dumps({"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}).encode()


def readings(extender: Component, what: str, offset: int) -> list[float]:
    """The seconds that each "gc" or "list" took, after that byte of the log."""
    prefix = f"{_MARK}{what} "
    return [
        float(line.removeprefix(prefix)) for line in extender.log(offset=offset).splitlines() if line.startswith(prefix)
    ]


def _run() -> None:
    stream, load = KubeClient.stream, Reflector.load
    collecting_since, expired = 0.0, False

    def on_gc(phase: str, details: dict[str, int]) -> None:
        nonlocal collecting_since
        if phase == "start":
            collecting_since = time.perf_counter()
        elif details["generation"]:
            print(f"{_MARK}gc {time.perf_counter() - collecting_since}", flush=True)

    def expire(*_: object) -> None:
        nonlocal expired
        expired = True

    async def until_expired(batches: AsyncIterator[list[bytes]]) -> AsyncIterator[list[bytes]]:
        nonlocal expired
        async for lines in batches:
            gone, expired = expired, False
            yield [_GONE] if gone else lines

    @asynccontextmanager
    async def expiring_stream(self: KubeClient, path: str, *more: Any) -> AsyncIterator[AsyncIterator[list[bytes]]]:
        async with stream(self, path, *more) as batches:
            yield until_expired(batches) if path == POD.path() else batches

    async def timed_load(self: Reflector[Any]) -> None:
        started = time.perf_counter()
        await load(self)
        if self.kind is POD:
            print(f"{_MARK}list {time.perf_counter() - started}", flush=True)

    gc.callbacks.append(on_gc)
    signal.signal(signal.SIGUSR1, expire)
    with patch.object(KubeClient, "stream", expiring_stream), patch.object(Reflector, "load", timed_load):
        main()


if __name__ == "__main__":
    _run()
