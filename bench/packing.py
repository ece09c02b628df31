"""FragmentationWeigher: how much it fits on public traces, and what a decision with it costs."""

import gc
import json
import operator
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, median

import click
import msgspec

from bench import in_process, objects, traces
from bench.objects import Object
from bench.run import Run
from bench.samples import Samples, require
from bench.traces import VGPUS_PER_GPU, GpuNode, GpuPod
from stowage.api.objects import Pod
from stowage.cluster import Cluster
from stowage.config import Config
from stowage.engine import Engine

PACKING = {"fragmentation_weight_multiplier": 1, "ram_weight_multiplier": 0}
BEST_FIT = {"ram_weight_multiplier": -1}
# Pods arrive until they have asked for this much of the GPUs.
_DEMAND = 1.3
_LARGE = 8


def _simulate(documents: list[Object], settings: dict[str, int]) -> dict[str, str | None]:
    """Each pod's node, by `stowage simulate`."""
    with tempfile.TemporaryDirectory() as folder:
        file, config = Path(folder, "cluster.json"), Path(folder, "config.yaml")
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))
        config.write_text(json.dumps(settings))
        command = [Path(sys.executable).with_name("stowage"), "simulate", "-f", file, "--config", config, "-o", "json"]
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    require(result.returncode in (0, 1) and result.stdout, f"stowage simulate failed: {result.stderr}")
    require("Traceback" not in result.stderr, f"a rule failed in stowage simulate: {result.stderr[:2000]}")
    return {each["name"]: each["node"] for each in json.loads(result.stdout)["pods"]}


def _fill(name: str, nodes: list[GpuNode], pods: list[GpuPod], seed: int, settings: dict[str, int]) -> dict[str, float]:
    capacity = VGPUS_PER_GPU * sum(node.gpus for node in nodes)
    arrived = {f"pod-{n}": pod for n, pod in enumerate(traces.arrivals(pods, _DEMAND * capacity, seed))}
    placed = _simulate([*(n.document() for n in nodes), *(p.document(key) for key, p in arrived.items())], settings)
    asked, large = 0, []
    for key, pod in arrived.items():
        if (asked := asked + pod.demand) <= capacity and pod.gpus == _LARGE:
            large.append(bool(placed[key]))
    allocated = 100 * sum(pod.demand for key, pod in arrived.items() if placed[key]) / capacity
    click.echo(f"{name}, seed {seed}: {allocated:.2f}% allocated, {sum(large)} of {len(large)} large pods", err=True)
    figures = {f"{name}/GPUs allocated %": allocated}
    return figures | ({f"{name}/early 8-GPU pods placed %": 100 * sum(large) / len(large)} if large else {})


def _decide(engines: dict[str, Engine], documents: list[Object]) -> Iterator[tuple[str, float]]:
    """The median CPU seconds of each engine's decisions. Pods go where the last one says, on every cluster alike."""
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for document in documents:
        pod = msgspec.convert(document, Pod)
        for name, engine in engines.items():
            offered, started = engine.cluster.hosts.live.copy(), time.process_time()
            best = engine.decide(pod, offered).ranking.shortlist(engine.cluster.config.host_subset_size)
            seconds[name].append(time.process_time() - started)
        for each in engines.values() if len(best) else ():
            require(each.reserve(pod, engine.cluster.hosts.names[best[0]]).node, "a host that passed was refused")
    return ((name, median(values)) for name, values in seconds.items())


def _gpu_cluster(nodes: list[GpuNode], pods: list[GpuPod], config: Config) -> Engine:
    """With each node about half full of pods drawn at random, so that few are equal."""
    cluster, draw = Cluster(config), random.Random(0)
    for node in nodes:
        in_process.load(cluster, node.document())
        cpu, vgpus = node.cpu_millis / 2, node.gpus * VGPUS_PER_GPU / 2
        for number, pod in enumerate(draw.choices(pods, k=2 * node.gpus)):
            if pod.cpu_millis <= cpu and pod.demand <= vgpus:
                cpu, vgpus = cpu - pod.cpu_millis, vgpus - pod.demand
                document = pod.document(f"{node.name}-{number}")
                document["spec"]["nodeName"] = node.name
                in_process.load(cluster, document)
    return Engine(cluster)


def measure_cost(run: Run) -> Samples:
    scale, samples = run.scale, Samples()
    configs = {"without": Config(), "with": Config(**PACKING)}
    nodes, pods = traces.synthetic(scale.nodes)
    for case in ("standard", "gpus"):
        engines = {
            name: in_process.build(scale.nodes, scale.pods, config)
            if case == "standard"
            else _gpu_cluster(nodes, pods, config)
            for name, config in configs.items()
        }
        for number in range(scale.rounds):
            drawn = random.Random(number).choices(pods, k=scale.calls)
            documents = (
                objects.new_pods("plain", f"new-{number}", scale.calls)
                if case == "standard"
                else [pod.document(f"new-{number}-{index}") for index, pod in enumerate(drawn)]
            )
            for name, seconds in _decide(engines, documents):
                samples.add(f"{case}/{name}/median ms", 1000 * seconds)
    gc.unfreeze()
    return samples


def _nodes_used(name: str, documents: list[Object], settings: dict[str, int]) -> dict[str, float]:
    placed = _simulate(documents, settings).values()
    require(all(placed), f"not all of Tianchi's pods were placed with {settings}")
    return {f"tianchi/{name}/nodes used": len(set(placed))}


def _runs(run: Run) -> Iterator[Callable[[], dict[str, float]]]:
    if run.traces:
        nodes, tianchi = traces.openb_nodes(run.traces), traces.tianchi(run.traces, running=False)
        for name in traces.OPENB_LISTS:
            pods = traces.openb_pods(run.traces, name)
            yield from (partial(_fill, f"openb/{name}", nodes, pods, seed, PACKING) for seed in range(run.scale.seeds))
        fewest = PACKING | {"num_instances_weight_multiplier": 3}
        for name, settings in (("fragmentation", PACKING), ("fullest first", fewest), ("best fit", BEST_FIT)):
            yield partial(_nodes_used, name, tianchi, settings)
    nodes, pods = traces.synthetic(run.scale.nodes // 10)
    for seed in range(run.scale.rounds):
        for name, settings in (("fragmentation", PACKING), ("best fit", BEST_FIT)):
            yield partial(_fill, f"synthetic/{name}", nodes, pods, seed, settings)


def measure(run: Run) -> Samples:
    samples = Samples()
    # Nothing here is timed, so every core can have a simulation.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for figures in pool.map(operator.call, _runs(run)):
            for name, value in figures.items():
                samples.add(name, value)
    # The published figures are means, and the report shows medians.
    for name, values in list(samples.items()):
        if not name.startswith("tianchi"):
            samples.add(f"{name}, mean", fmean(values))
    return samples
