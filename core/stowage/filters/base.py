"""What a filter is. This module is public: plug-ins build on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple

from stowage.api.claim import Claim
from stowage.cluster import Cluster, Host, Ints, Mask
from stowage.config.rules import Rule
from stowage.inventory.request import Request, RequestError

__all__ = ["Check", "Detail", "Filter", "Request", "RequestError"]


class Detail(NamedTuple):
    """Why one host fails a check. Only `explain` asks for it."""

    # With numbers: "needs 4 CPUs, 1.5 free".
    text: str
    # The smallest change that would let the host pass: "free 2.5 CPUs".
    fix: str = ""
    # The pods, groups or aggregates in the way, as "pod default/db-0".
    blockers: tuple[str, ...] = ()
    # How far off the host is, from 0 (nearly there) to 1. It orders the nearest misses.
    gap: float = 1.0


class Check(NamedTuple):
    """One rule's verdict on every host."""

    passes: Mask
    # The same for all the hosts that fail, and each time: text that varies makes kube-scheduler retry in a loop.
    reason: str
    detail: Callable[[Host], Detail] | None = None
    # Set aside when no host would be left.
    waivable: bool = False


class Filter(Rule, ABC):
    """The name of the class is the name of the filter."""

    # Whether it also applies to the pods of DaemonSets.
    daemons: ClassVar[bool] = False

    @abstractmethod
    def checks(self, request: Request, cluster: Cluster) -> Iterable[Check]:
        """Yield a Check for each rule that applies to the pod. Raise RequestError if what it asks is malformed."""

    def room(self, request: Request, cluster: Cluster) -> Ints | None:
        """At most how many such pods each host can take, if that is known. It spares a look-ahead hopeless trials."""
        return None

    def claim(self, request: Request, cluster: Cluster, host: Host, claim: Claim) -> Claim:
        """Add what the pod takes on a host that has passed every filter."""
        return claim

    def reads(self, extra_spec: str) -> bool:
        """Whether this filter gives that key a meaning, so that `explain` can point out the keys that none does."""
        return False
