"""A queue of keys to reconcile, which coalesces repeats and retries failures."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from stowage.errors import StowageError

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

_FIRST_RETRY_SECONDS = 0.25
_LAST_RETRY_SECONDS = 15.0


class WorkQueue(Generic[K]):
    """Handles a key once however often it was added, never twice at a time, and at most once in `pause` seconds."""

    def __init__(self, handle: Callable[[K], Awaitable[None]], workers: int, pause: float = 0) -> None:
        self._handle = handle
        self._workers = workers
        self._pause = pause
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        # Being handled, or resting afterwards.
        self._busy: set[K] = set()
        self._delays: dict[K, float] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._busy:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Replaces an earlier call for the same key."""
        if key in self._timers:
            self._timers[key].cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self._ring, key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._workers):
                tasks.create_task(self._work())

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._busy.add(key)
            try:
                await self._handle(key)
            except Exception as error:
                rest = self._failed(key, error)
            else:
                rest = self._pause
                self._delays.pop(key, None)
            asyncio.get_running_loop().call_later(rest, self._release, key)
            # A handler with nothing to write never suspends.
            await asyncio.sleep(0)

    def _failed(self, key: K, error: Exception) -> float:
        delay = self._delays.get(key, _FIRST_RETRY_SECONDS)
        self._delays[key] = min(delay * 2, _LAST_RETRY_SECONDS)
        self._wanted.add(key)
        log.warning("%s; trying again in %g s", error, delay, exc_info=not isinstance(error, StowageError))
        return delay

    def _release(self, key: K) -> None:
        self._busy.remove(key)
        if key in self._wanted:
            self._ready.put_nowait(key)

    def _ring(self, key: K) -> None:
        del self._timers[key]
        self.add(key)
