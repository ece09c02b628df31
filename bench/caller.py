"""Calls an extender as kube-scheduler does, and times only the exchange."""

import http.client
import random
import time
from typing import Any, NamedTuple

import msgspec

from bench.objects import Object
from bench.samples import require
from stowage_cli.sandbox import Component

_ORDERS = 16


class Cycle(NamedTuple):
    seconds: float
    # None if every node was refused.
    best: str | None
    reasons: set[str]


class Caller:
    def __init__(self, extender: Component, names: list[str]) -> None:
        self._connection = http.client.HTTPConnection(extender.url.removeprefix("http://"), timeout=120)
        self._draw = random.Random(0)
        # The scheduler filters in parallel, so the names come in a different order every time.
        self._orders = [msgspec.Raw(msgspec.json.encode(self._draw.sample(names, len(names)))) for _ in range(_ORDERS)]

    def call(self, verb: str, arguments: Object) -> tuple[float, Any]:
        body = msgspec.json.encode(arguments)
        started = time.perf_counter()
        self._connection.request("POST", f"/{verb}", body, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        text = response.read()
        seconds = time.perf_counter() - started
        require(response.status == 200, f"{verb} answered HTTP {response.status}: {text[:300]!r}")
        reply = msgspec.json.decode(text)
        require(not (isinstance(reply, dict) and reply.get("Error")), f"{verb} failed: {text[:300]!r}")
        return seconds, reply

    def cycle(self, pod: Object) -> Cycle:
        """filter, then prioritize if that leaves a choice."""
        seconds, reply = self.call("filter", {"Pod": pod, "Nodes": None, "NodeNames": self._draw.choice(self._orders)})
        names = reply.get("NodeNames") or []
        if len(names) < 2:
            return Cycle(seconds, next(iter(names), None), set(reply.get("FailedAndUnresolvableNodes", {}).values()))
        more, scores = self.call("prioritize", {"Pod": pod, "Nodes": None, "NodeNames": names})
        return Cycle(seconds + more, max(scores, key=lambda each: each["Score"])["Host"], set())

    def close(self) -> None:
        self._connection.close()


def unbound(pod: Object) -> Object:
    """For a pod that gets no bind call. The extender would wait for one before it turned to any other uid."""
    pod["metadata"]["uid"] = "never-bound"
    return pod
