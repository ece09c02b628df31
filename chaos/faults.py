"""Breaking things, and bringing them back as a kubelet would."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random

from chaos.replicas import LEASE_NAME, LEASE_NAMESPACE, Replica, lease_holder
from stowage_cli.sandbox import ApiError, Sandbox

_FAILOVER_SECONDS = 30


class Faults:
    def __init__(self, box: Sandbox, replicas: list[Replica], random: Random) -> None:
        self.injected: Counter[str] = Counter()
        # Extenders that ended by themselves. A scheduler or an operator does so by design when it loses its lease.
        self.crashes: list[str] = []
        self._box = box
        self._replicas = replicas
        self._kinds: dict[str, Callable[[Replica], None]] = {
            "extender killed": self._kill_extender,
            "scheduler killed": self._kill_scheduler,
            "operator killed": self._kill_operator,
            "API server killed": self._kill_apiserver,
            "leader frozen": self._freeze,
            "leader stopped": self._stop,
            "lease taken away": self._take_lease,
        }
        self._order = self._deal(random)

    def inject(self) -> None:
        kind = next(self._order)
        self._kinds[kind](self._leader())
        self.injected[kind] += 1

    def kill(self, program: str) -> None:
        """The operator or the leading extender, out of turn."""
        self._kinds[f"{program} killed"](self._leader())
        self.injected[f"{program} killed during a move"] += 1

    def revive(self) -> None:
        for replica in self._replicas:
            if not replica.extender.running:
                self.crashes.append(str(replica.extender.failure(f"exited with {replica.extender.exit_status}")))
        for component in self._box.components.values():
            component.start(wait=False)

    def _deal(self, random: Random) -> Iterator[str]:
        """Every kind comes once before any comes again."""
        while True:
            yield from random.sample(list(self._kinds), len(self._kinds))

    def _holder(self) -> str:
        with suppress(ApiError):
            return lease_holder(self._box)
        return ""

    def _leader(self) -> Replica:
        holder = self._holder()
        return next((each for each in self._replicas if each.name == holder), self._replicas[0])

    def _await_successor(self, leader: Replica) -> None:
        deadline = time.monotonic() + _FAILOVER_SECONDS
        while self._holder() in ("", leader.name) and time.monotonic() < deadline:
            for other in self._replicas:
                if other is not leader:
                    other.scheduler.start(wait=False)
            time.sleep(0.05)

    def _kill_extender(self, leader: Replica) -> None:
        leader.extender.restart(wait=False)

    def _kill_scheduler(self, leader: Replica) -> None:
        leader.scheduler.restart(wait=False)

    def _kill_operator(self, leader: Replica) -> None:
        self._box["operator"].restart(wait=False)

    def _kill_apiserver(self, leader: Replica) -> None:
        self._box["apiserver"].restart()
        # A deletion is two writes. A kubelet would finish one that was cut off between them.
        with suppress(ApiError):
            for meta in (pod["metadata"] for pod in self._box.api.items("Pod")):
                if meta.get("deletionGracePeriodSeconds") == 0:
                    self._box.api.delete("Pod", meta["name"], meta["namespace"], grace=0, uid=meta["uid"])

    def _freeze(self, leader: Replica) -> None:
        """It wakes with its binds half done, just as its successor takes over."""
        for component in leader.components:
            component.pause()
        self._await_successor(leader)
        for component in leader.components:
            component.resume()

    def _stop(self, leader: Replica) -> None:
        """As in a rollout: the scheduler gives up the lease."""
        for component in reversed(leader.components):
            component.stop()
        leader.extender.start(wait=False)
        self._await_successor(leader)

    def _take_lease(self, leader: Replica) -> None:
        """As someone forcing a failover by hand might. The old scheduler goes on until it fails to renew."""
        with suppress(ApiError):
            self._box.api.patch("Lease", LEASE_NAME, {"spec": {"holderIdentity": "nobody"}}, LEASE_NAMESPACE)
            time.sleep(0.2)
            self._box.api.delete("Lease", LEASE_NAME, LEASE_NAMESPACE)
