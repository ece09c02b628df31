"""One burst of pods through a running scheduler: timed, checked and removed."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from bench import objects
from bench.objects import Object
from bench.processes import cpu_seconds
from bench.samples import require
from bench.site import Site
from stowage.api.kinds import POD
from stowage_cli.sandbox import Component

_serial = itertools.count()


@dataclass(frozen=True)
class Burst:
    # When each pod was bound, in seconds from the start.
    moments: list[float]
    # The nodes of each set.
    sets: list[list[str]]
    cpu_seconds: dict[str, float]

    @property
    def rate(self) -> float:
        """The first tenth is left out: the scheduler is still taking in the burst."""
        timed = self.moments[len(self.moments) // 10 :]
        return (len(timed) - 1) / (timed[-1] - timed[0])

    @property
    def longest_gap(self) -> float:
        return max(later - earlier for earlier, later in itertools.pairwise([0, *self.moments]))

    def check_apart(self, peer: str) -> None:
        clashes = [nodes for nodes in self.sets if len(set(nodes)) < len(nodes)]
        require(not clashes, f"{peer} put pods that must be apart on one node: {clashes[:3]}")

    def together(self) -> float:
        """The share of sets that are on one node."""
        return sum(len(set(nodes)) == 1 for nodes in self.sets) / len(self.sets)


def burst(
    site: Site,
    programs: list[Component],
    scheduler_name: str,
    workload: str,
    count: int,
    midway: Callable[[], None] = lambda: None,
    bare: bool = False,
) -> Burst:
    """The `programs` are frozen while the pods are created, so that creating them takes no CPU from the burst."""
    prefix = f"burst{next(_serial)}"
    pods, selector = objects.new_pods(workload, prefix, count, scheduler_name), f"burst={prefix}"
    owners = [] if bare else objects.owners(workload, pods)
    for each in (*owners, *pods):
        each["metadata"]["namespace"] = site.namespace
        if bare:
            del each["metadata"]["ownerReferences"]
    site.create(owners)
    site.collect_garbage("scheduler")
    site.wait_quiet()
    for program in programs:
        program.pause()
    site.create(pods)
    site.collect_garbage("apiserver")
    site.wait_quiet()
    with site.arrivals(POD.path(site.namespace), labelSelector=selector, fieldSelector="spec.nodeName!=") as bindings:
        before = {name: cpu_seconds(component) for name, component in site.box.components.items()}
        for program in programs:
            program.resume()
        started = time.perf_counter()
        moments = list(itertools.islice(bindings, count // 5))
        midway()
        moments += itertools.islice(bindings, count - len(moments))
        used = {name: cpu_seconds(site.box[name]) - seconds for name, seconds in before.items()}
    sets = _sets(site.labelled_pods(selector))
    require(sum(map(len, sets)) == count, f"{scheduler_name} did not bind all {count} {workload} pods")
    site.delete_pods(pods)
    site.clear("ReplicaSet", "ServerGroup")
    return Burst([moment - started for moment in moments], sets, used)


def _sets(pods: list[Object]) -> list[list[str]]:
    nodes = defaultdict(list)
    for pod in pods:
        if node := pod["spec"].get("nodeName"):
            nodes[pod["metadata"]["labels"]["app"]].append(node)
    return list(nodes.values())
