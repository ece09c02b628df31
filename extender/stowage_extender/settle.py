"""Waiting a moment for the outcome of the previous scheduling cycle.

kube-scheduler starts on the next pod before it has told anyone where the last one goes. Hard rules do not depend on
this wait, since bind checks again; but a lost race costs a back-off, and soft rules would not see the last pod.
"""

import asyncio
import time

from stowage_extender.metrics import Metrics

_LONGEST = 0.25
# Where binds keep not coming (a Permit plug-in, or a later extender that refuses), the wait shrinks to this.
_SHORTEST = 0.002


class Settle:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._patience = _LONGEST
        self._uid: str | None = None
        self._overdue: str | None = None
        self._deadline = 0.0
        self._arrived = asyncio.Event()

    def expect(self, uid: str) -> None:
        """The scheduler is about to bind or nominate this pod."""
        self._uid, self._deadline = uid, time.monotonic() + self._patience
        self._arrived = asyncio.Event()

    def arrived(self, uid: str) -> None:
        if uid in (self._uid, self._overdue):
            self._patience = _LONGEST
        if uid == self._uid:
            self._uid = None
            self._arrived.set()

    async def wait(self, uid: str) -> None:
        """Before deciding on the pod of this uid."""
        expected = self._uid
        if expected is None or expected == uid:
            return
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()):
                await self._arrived.wait()
        except TimeoutError:
            self._metrics.settle_timeouts.inc()
            self._patience = max(self._patience / 2, _SHORTEST)
            self._overdue = expected
            if self._uid == expected:
                self._uid = None
