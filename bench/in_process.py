"""One decision in the engine: beside real Nova's, and as the cluster grows."""

import gc
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec

from bench import objects
from bench.objects import Object
from bench.run import Run
from bench.samples import Samples, require
from stowage.api import kinds
from stowage.api.objects import Pod
from stowage.cluster import Cluster
from stowage.config import Config
from stowage.engine import Engine


def load(cluster: Cluster, document: Object) -> None:
    if kind := kinds.BY_NAME.get(document["kind"]):
        # By way of JSON, so that objects share no more strings than those from an API server do.
        cluster.apply(msgspec.json.decode(msgspec.json.encode(document), type=kind.type))


def build(nodes: int, pods: int, config: Config | None = None) -> Engine:
    cluster = Cluster(config)
    gc.disable()
    for number in range(nodes):
        load(cluster, objects.node(number))
    for resident in objects.residents(nodes, 0, pods):
        document = objects.resident_pod(resident)
        document["metadata"]["uid"] = resident.uid
        load(cluster, document)
    # As the extender does after its first list.
    gc.freeze()
    gc.enable()
    return Engine(cluster)


def decisions(engine: Engine, workload: str, prefix: str, count: int) -> list[float]:
    """Seconds to filter, rank and shortlist for each pod. Each is then placed, so the next finds a changed cluster."""
    cluster, documents = engine.cluster, objects.new_pods(workload, prefix, count)
    for owner in objects.owners(workload, documents):
        load(cluster, owner)
    pods = [msgspec.convert(document, Pod) for document in documents]
    offered, seconds, placed = cluster.hosts.live.copy(), [], set()
    for pod in pods:
        started = time.perf_counter()
        best = engine.decide(pod, offered).ranking.best(cluster.config.host_subset_size)
        seconds.append(time.perf_counter() - started)
        require(len(best.rows), f"the engine found no host for a {workload} pod")
        placed.add((pod.metadata.labels["app"], engine.reserve(pod, cluster.hosts.names[best.rows[0]]).node))
    require(all(node for _, node in placed), "the engine refused the host that it had ranked first")
    if workload in ("anti-affinity", "group"):
        require(len(placed) == count, f"{workload} pods of one set share a host")
    for pod in pods:
        cluster.release(pod.metadata.uid)
    return seconds


def moves(engine: Engine, count: int) -> list[float]:
    """Seconds to take a resident off its node, check it on another, put it there and roll back."""
    cluster, seconds = engine.cluster, []
    nodes = len(cluster.nodes)
    for number, resident in enumerate(objects.residents(nodes, 0, count)):
        document = objects.resident_pod(resident)
        document["metadata"]["uid"] = resident.uid
        pod, target = msgspec.convert(document, Pod), objects.node((number + nodes // 2) % nodes)["metadata"]["name"]
        started = time.perf_counter()
        with cluster.snapshot(without=[resident.uid]):
            moved = engine.reserve(pod, target).node
        # A sibling may be on the target already.
        if moved:
            seconds.append(time.perf_counter() - started)
        require(cluster.pods.by_uid[resident.uid].node == pod.spec.node_name, "a move outlasted its snapshot")
    require(len(seconds) > count // 2, "most moves were refused")
    return seconds


@contextmanager
def _nova(python: Path, nodes: int, pods: int) -> Iterator[Callable[[], list[float]]]:
    command = [str(python), "-m", "bench.nova_side", str(nodes), str(pods // nodes)]
    root = Path(__file__).parents[1]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root, bufsize=0) as nova:

        def decide() -> list[float]:
            assert nova.stdin and nova.stdout
            nova.stdin.write(b"\n")
            line = nova.stdout.readline()
            require(line, "Nova's side ended without an answer")
            return list(json.loads(line))

        yield decide


def measure(run: Run) -> Samples:
    scale, samples = run.scale, Samples()
    engines = {
        "standard": build(scale.nodes, scale.pods),
        "few pods": build(scale.nodes, scale.most_pods // 10),
        "most pods": build(scale.nodes, scale.most_pods),
        "few nodes": build(scale.nodes // 10, scale.pods // 10),
    }
    with _nova(run.nova_python, scale.nodes, scale.pods) if run.nova_python else nullcontext() as nova:
        for number in range(scale.rounds):
            if nova:
                samples.add_latencies("nova/group", nova())
            samples.add_latencies("most pods/move", moves(engines["most pods"], scale.calls))
            for workload in objects.WORKLOADS:
                for name, engine in engines.items():
                    seconds = decisions(engine, workload, f"{workload}-{number}", scale.calls)
                    samples.add_latencies(f"{name}/{workload}", seconds)
    gc.unfreeze()
    return samples
