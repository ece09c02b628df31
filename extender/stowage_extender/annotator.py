"""Annotating pending pods. It makes kube-scheduler try a pod again, and voids any Binding for it still in flight."""

import asyncio
import logging
from datetime import UTC, datetime
from typing import NamedTuple

from stowage.api import keys
from stowage.api.decode import decode
from stowage.api.kinds import POD
from stowage.api.objects import Pod
from stowage.kube import ApiError, KubeClient, KubeError
from stowage.kube.client import MERGE_PATCH
from stowage_extender.metrics import Metrics

log = logging.getLogger(__name__)

# The rate limit: writes in flight at once.
_WORKERS = 8


class PodRef(NamedTuple):
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, pod: Pod) -> "PodRef":
        return cls(pod.metadata.namespace, pod.metadata.name, pod.metadata.uid)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


async def read_pod(client: KubeClient, ref: PodRef) -> Pod | None:
    """The pod as it is now, or None if it is gone, even if another has its name."""
    pod = await client.get(POD, ref.namespace, ref.name, timeout=5)
    return pod if pod and pod.metadata.uid == ref.uid else None


async def annotate_pod(client: KubeClient, ref: PodRef) -> Pod | None:
    """Give the pod a new resourceVersion. Returns it as it then is, or None if it is gone."""
    patch = {"metadata": {"uid": ref.uid, "annotations": {keys.WOKEN: datetime.now(UTC).isoformat()}}}
    try:
        path = POD.path(ref.namespace, ref.name)
        # The API server gives up first, so that a webhook that hangs is told apart from an outage.
        params = {"timeout": "4s"}
        body = await client.request("PATCH", path, params=params, body=patch, content_type=MERGE_PATCH, timeout=5)
    except ApiError as error:
        # A namesake shows as a conflict, or as an attempt to change the uid.
        if error.status == 404 or (error.status in (409, 422) and await read_pod(client, ref) is None):
            return None
        raise
    return decode(body, Pod)


class PodAnnotator:
    """A queue of pods to annotate. A failed write is retried until it works or the pod no longer needs it."""

    def __init__(self, client: KubeClient, metrics: Metrics) -> None:
        self.idle = asyncio.Event()
        self.idle.set()
        # The newest resourceVersion that a write has made.
        self.version = 0
        self._client = client
        self._metrics = metrics
        self._wanted: dict[str, PodRef] = {}
        self._queue: asyncio.Queue[tuple[PodRef, int]] = asyncio.Queue()

    def add(self, ref: PodRef, delay: float = 0) -> None:
        self._wanted[ref.uid] = ref
        self.idle.clear()
        self._enqueue(ref, 0, delay)

    def cancel(self, uid: str) -> None:
        if self._wanted.pop(uid, None) and not self._wanted:
            self.idle.set()

    def clear(self) -> None:
        self._wanted.clear()
        self.idle.set()

    async def run(self) -> None:
        await asyncio.gather(*(self._work() for _ in range(_WORKERS)))

    def _enqueue(self, ref: PodRef, failures: int, delay: float) -> None:
        asyncio.get_running_loop().call_later(delay, self._queue.put_nowait, (ref, failures))

    async def _work(self) -> None:
        while True:
            ref, failures = await self._queue.get()
            # By identity: a request made while this write is in flight needs a write of its own.
            if self._wanted.get(ref.uid) is not ref:
                continue
            try:
                pod = await annotate_pod(self._client, ref)
            except KubeError as error:
                refused = isinstance(error, ApiError) and error.status < 500 and error.status != 429
                log.log(logging.DEBUG if failures else logging.WARNING, "cannot wake pod %s: %s", ref, error)
                self._enqueue(ref, failures + 1, min(0.1 * 2 ** min(failures, 10), 60 if refused else 1))
                continue
            if pod:
                self._metrics.wakes.inc()
                self.version = max(self.version, int(pod.metadata.resource_version))
            if self._wanted.get(ref.uid) is ref:
                self.cancel(ref.uid)
