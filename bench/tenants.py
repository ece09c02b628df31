"""What one tenant's costly objects do to the pods of others. Each case is measured beside the undisturbed cluster."""

import json
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench import cli, objects
from bench.bursts import burst
from bench.objects import Object
from bench.processes import memory_mib, wait_until
from bench.run import Run
from bench.samples import Samples, require
from bench.scale import Scale
from bench.site import Site
from bench.tenancy import TENANT, Tenancy, avoiding_pods, group, hanging_webhook, member, preferring_nodes
from stowage.api import keys, limits
from stowage.api.back_off import LONGEST_BACK_OFF_SECONDS, STOCK_BACK_OFF_SECONDS
from stowage_cli.sandbox import Sandbox

# For each measure: undisturbed, and disturbed.
Pairs = dict[str, tuple[float, float]]


def _sized(scale: Scale, full: int) -> int:
    return max(round(full * scale.tenant_share), 2)


def _beside(shared: Tenancy, scale: Scale, disturb: Callable[[], None]) -> Pairs:
    calm = shared.place_others(2 * scale.burst)
    disturb()
    disturbed = shared.place_others(2 * scale.burst)
    return {"s": (calm[0], disturbed[0]), "extender CPU s": (calm[1], disturbed[1])}


def _crowded_job(shared: Tenancy, scale: Scale) -> Pairs:
    size = _sized(scale, 400)

    def disturb() -> None:
        shared.create([group("job", "anti-affinity", initialSize=size)])
        shared.create([member("job", number) for number in range(size)])

    pairs = _beside(shared, scale, disturb)
    shared.wait_refused(size)
    return pairs


def _node_terms(terms: int, shared: Tenancy, scale: Scale) -> Pairs:
    def disturb() -> None:
        shared.create([group("wide", "soft-anti-affinity", initialSize=_sized(scale, 1000))])
        shared.create([member("wide", 0, preferring_nodes(terms))])

    return _beside(shared, scale, disturb)


def _many_holds(shared: Tenancy, scale: Scale) -> Pairs:
    namespaces = [f"{TENANT}-{number}" for number in range(_sized(scale, 16))]

    def disturb() -> None:
        for document in (group("soft", "soft-anti-affinity", initialSize=scale.gang), member("soft", 0)):
            for namespace in namespaces:
                shared.create([document], namespace)
        shared.wait_placed(len(namespaces))

    return _beside(shared, scale, disturb)


def _hanging_webhook(shared: Tenancy, scale: Scale) -> Pairs:
    calm, waiting = shared.wake_another(), _sized(scale, 100)
    shared.create([member("hung", number) for number in range(waiting)])
    shared.wait_refused(waiting)
    with hanging_webhook(shared.site.box, [TENANT], "hung-0"):
        shared.create([group("hung", "soft-affinity")])
        disturbed = shared.wake_another()
    return {"s": (calm, disturbed)}


def _pod_terms(shared: Tenancy, scale: Scale) -> Pairs:
    before, count, prefix = memory_mib(shared.extender), _sized(scale, 60), f"set{time.monotonic_ns()}"
    shared.create([objects.pod("wide", n, affinity=avoiding_pods(f"{prefix}-{n}", 3000)) for n in range(count)])
    shared.wait_refused(count)
    shared.clear()
    return {"MiB": (before, memory_mib(shared.extender))}


def _long_refused(back_off: int | None, shared: Tenancy, scale: Scale) -> Pairs:
    shared.start_scheduler(back_off)
    shared.place_others(scale.burst)
    site, programs = shared.site, [shared.extender, shared.scheduler]
    measure_burst = partial(burst, site, programs, "stowage", "anti-affinity", 4 * scale.burst)
    calm = measure_burst()
    shared.create([objects.pod("stuck", n, annotations={keys.AVAILABILITY_ZONE: "none"}) for n in range(scale.waiting)])
    shared.wait_refused(scale.waiting)
    # The back-off doubles with each try, up to its longest.
    for _ in range((back_off or LONGEST_BACK_OFF_SECONDS).bit_length() + 1 if scale.quiet_seconds else 1):
        retry_refused(shared, scale.waiting)
    time.sleep(scale.quiet_seconds)
    disturbed = measure_burst()
    cpu = {f"{name} CPU s": (calm.cpu_seconds[name], disturbed.cpu_seconds[name]) for name in ("extender", "scheduler")}
    return {"s": (calm.moments[-1], disturbed.moments[-1]), **cpu}


def retry_refused(shared: Tenancy, count: int) -> None:
    """Any change to a node makes kube-scheduler try them all again."""
    attempts = partial(shared.site.metric, shared.scheduler, "scheduler_schedule_attempts_total")
    wanted = attempts() + count
    shared.site.api.patch("Node", objects.node_name(0), {"metadata": {"labels": {"retry": str(time.monotonic_ns())}}})
    wait_until(lambda: attempts() >= wanted, "the refused pods to be tried again")


def _member_key(scale: Scale) -> Pairs:
    """`stowage simulate`, without the memberKey and with it."""
    replicas, seconds = _sized(scale, 3000), []
    pod = member("db", 0)
    template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "db"}}, "template": template}
    workload: Object = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec}
    with tempfile.TemporaryDirectory() as folder:
        for more in ({}, {"memberKey": "statefulset.kubernetes.io/pod-name"}):
            documents = [*map(objects.node, range(_sized(scale, 200))), group("db", "soft-anti-affinity", **more)]
            file = cli.save(Path(folder, "cluster.yaml"), [*documents, workload])
            took, report = cli.timed("simulate", "-f", file, "-o", "json")
            require(json.loads(report)["placed"] == replicas, "simulate did not place every member")
            seconds.append(took)
    return {"s": (seconds[0], seconds[1])}


# The nodes of each case. They run in this order, since the cluster only grows.
_ON_A_CLUSTER: dict[str, tuple[int, Callable[[Tenancy, Scale], Pairs]]] = {
    "crowded-job": (40, _crowded_job),
    "node-terms": (200, partial(_node_terms, 1100)),
    "node-terms-at-limit": (200, partial(_node_terms, limits.NODE_TERMS.most)),
    "many-holds": (200, _many_holds),
    "hanging-webhook": (200, _hanging_webhook),
    "pod-terms": (200, _pod_terms),
    "long-refused": (2000, partial(_long_refused, None)),
    "long-refused-10": (2000, partial(_long_refused, STOCK_BACK_OFF_SECONDS)),
}
CASES = (*_ON_A_CLUSTER, "member-key")


def measure(run: Run) -> Samples:
    scale, samples, shared = run.scale, Samples(), None

    def record(case: str, pairs: Pairs) -> None:
        for unit, (calm, disturbed) in pairs.items():
            samples.add(f"{case}/undisturbed {unit}", calm)
            samples.add(f"{case}/disturbed {unit}", disturbed)

    with ExitStack() as stack:
        for case in [case for case in CASES if case in run.cases or not run.cases]:
            if case not in _ON_A_CLUSTER:
                for _ in range(scale.rounds):
                    record(case, _member_key(scale))
                continue
            nodes, play = _ON_A_CLUSTER[case]
            shared = shared or Tenancy(Site(stack.enter_context(Sandbox()), 0, scale.quiet_seconds))
            shared.grow(_sized(scale, nodes))
            # To warm it up.
            shared.place_others(scale.burst)
            for _ in range(scale.rounds):
                record(case, play(shared, scale))
                shared.clear()
    return samples
