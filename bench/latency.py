"""filter and prioritize over HTTP, beside the idle extender, while pods come and go."""

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

from bench import objects
from bench.caller import Caller, unbound
from bench.processes import seconds_to_ready, wait_until
from bench.run import Run
from bench.samples import Samples, require
from bench.site import Site
from bench.store import Store

EVENTS_PER_SECOND = 200
# The scheduler's own share of a cycle.
_PAUSE_SECONDS = 0.003
_FIRST_POD = 5_000_000
_ALIVE = 50


def _come_and_go(store: Store, nodes: int, stop: Event, events: "Synchronized[int]") -> None:
    alive: deque[objects.Resident] = deque()
    coming, started = objects.residents(nodes, _FIRST_POD, 2 * _FIRST_POD), time.monotonic()
    while not stop.wait(started + events.value / EVENTS_PER_SECOND - time.monotonic()):
        if len(alive) > _ALIVE:
            store.delete(alive.popleft())
        else:
            alive.append(next(coming))
            store.put(alive[-1])
        events.value += 1
    for resident in alive:
        store.delete(resident)


@contextmanager
def pod_events(site: Site) -> Iterator["Synchronized[int]"]:
    """Yields their count. They come from another process, so as not to delay the thread that keeps the time."""
    context = multiprocessing.get_context("spawn")
    stop, events = context.Event(), context.Value("q", 0)
    process = context.Process(target=_come_and_go, args=(site.store, site.nodes, stop, events), daemon=True)
    process.start()
    try:
        wait_until(lambda: events.value or not process.is_alive(), "the first pod event")
        yield events
    finally:
        stop.set()
        process.join()
    require(process.exitcode == 0, "the process that makes pod events failed")


def measure(run: Run) -> Samples:
    scale, site, samples = run.scale, run.site(run.scale.pods), Samples()
    pods = {workload: objects.new_pods(workload, workload, scale.calls) for workload in objects.WORKLOADS}
    site.create(objects.owners("group", pods["group"]))
    extenders = {"stowage": site.box.start_extender(wait=False)}
    seconds_to_ready(extenders["stowage"])
    extenders["idle"] = site.start_idle_extender()
    site.wait_quiet()
    with pod_events(site) as events, run.profiling(extenders["stowage"], "latency"):
        for _ in range(scale.rounds):
            started, before = time.monotonic(), events.value
            for workload in objects.WORKLOADS:
                for peer, extender in extenders.items():
                    with closing(Caller(extender, site.node_names)) as caller:
                        cycles = []
                        for pod in pods[workload]:
                            cycles.append(caller.cycle(unbound(pod)))
                            time.sleep(_PAUSE_SECONDS)
                    require(all(cycle.best for cycle in cycles), f"{peer} refused a {workload} pod")
                    samples.add_latencies(f"{peer}/{workload}", [cycle.seconds for cycle in cycles])
            samples.add("pod events/s", (events.value - before) / (time.monotonic() - started))
    site.box.remove("extender", "idle")
    site.clear("ServerGroup", "ReplicaSet")
    return samples
