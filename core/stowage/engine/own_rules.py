"""The refusals that the engine makes itself. Each is described as a filter is, and has no checks of its own."""

from collections.abc import Iterable, Iterator

from stowage.cluster import Cluster, Group
from stowage.filters.base import Check, ClearedBy, Filter, Request
from stowage.filters.remedy import RELAX, Change, FailedCheck


class Stowage(Filter):
    """The pod cannot be judged as it is written."""

    cleared_by = ClearedBy.NOTHING
    lasting = False

    def checks(self, request: Request, cluster: Cluster) -> Iterable[Check]:
        return ()


class HeldRoom(Stowage):
    """The room is held for a pod that is not there yet."""

    cleared_by = ClearedBy.ARRIVAL | ClearedBy.EVICTION


class NominatedPods(HeldRoom):
    """The room is held for a pod that kube-scheduler has nominated."""


class InitialSize(Stowage):
    """The pod is the first of a group, and the rest would not fit behind it."""

    cleared_by = ClearedBy.ARRIVAL

    def remedies(self, failed: FailedCheck) -> Iterator[Change]:
        for group in failed.blocking(Group):
            whole = group.spec.initial_size
            for size in sorted({whole - 1, whole // 2, 1}, reverse=True):
                text = f"lower initialSize of ServerGroup {group.name} to {size}"
                yield failed.change_group(group, text, RELAX + 1 / (size + 1), initial_size=size)
