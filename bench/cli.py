"""The command line as a user meets it: a new process each time, with start-up and loading included."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from bench import objects
from bench.objects import Object
from bench.run import Run
from bench.samples import Samples, require

_PODS_PER_NODE = 2
_HELP_RUNS = 5


def save(path: Path, documents: list[Object]) -> Path:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    path.write_text(yaml.dump_all(documents, Dumper=dumper), encoding="utf-8")
    return path


def _pods(count: int) -> list[Object]:
    """Whole Pod manifests, which take longer to read than their Deployments would: a quarter of each workload."""
    documents = []
    for workload in objects.WORKLOADS:
        pods = objects.new_pods(workload, workload, count // len(objects.WORKLOADS))
        documents += [each for each in objects.owners(workload, pods) if each["kind"] == "ServerGroup"] + pods
    return documents


def timed(*arguments: object, status: int = 0) -> tuple[float, str]:
    command = [str(Path(sys.executable).with_name("stowage")), *map(str, arguments)]
    started = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    require(result.returncode == status, f"stowage {arguments[0]} exited with {result.returncode}: {result.stderr}")
    return seconds, result.stdout


def measure(run: Run) -> Samples:
    samples, nodes = Samples(), run.scale.nodes
    with tempfile.TemporaryDirectory() as name:
        cluster = save(Path(name, "nodes.yaml"), [objects.node(number) for number in range(nodes)])
        pods = save(Path(name, "pods.yaml"), _pods(_PODS_PER_NODE * nodes))
        misfit = save(Path(name, "misfit.yaml"), [objects.pod("misfit", nodeSelector={"disk": "tape"})])
        for _ in range(run.scale.rounds):
            for _ in range(_HELP_RUNS):
                samples.add("help s", timed("--help")[0])
            seconds, report = timed("simulate", "-f", cluster, pods, "-o", "json")
            require(json.loads(report)["placed"] == _PODS_PER_NODE * nodes, "simulate did not place every pod")
            samples.add("simulate s", seconds)
            samples.add("explain s", timed("explain", "misfit-0", "-f", cluster, misfit, status=1)[0])
    return samples
