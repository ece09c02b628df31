"""`stowage capacity` beside `stowage audit` on the same dump, each a new process with its loading included."""

import json
import resource
import tempfile
from pathlib import Path
from typing import Any

from bench import objects
from bench.cli import timed
from bench.objects import Object
from bench.run import Run
from bench.samples import Samples, require
from stowage.api import keys

_FLAVORS = 50
_PODS_PER_NODE_TO_LOSE = 30
_INVENTORY = {"numa": [{"cpus": 32, "memory": "128Gi"}] * 2, "vgpus": [{"type": "t4", "count": 8}] * 2}
_SPECS: tuple[dict[str, str], ...] = (
    {},
    {},
    {"hw:numa_nodes": "2"},
    {"hw:cpu_policy": "dedicated"},
    {"resources:VGPU": "1"},
)


def _dump(path: Path, nodes: int, pods: int) -> Path:
    """Hosts with cells and GPUs, their running pods, and Flavors of which no two are alike."""
    items: list[Object] = [objects.node(number) for number in range(nodes)]
    for each in items:
        each["metadata"]["annotations"] = {keys.INVENTORY: json.dumps(_INVENTORY)}
    items.append(objects.resource("Flavor", objects.RESIDENT_FLAVOR, vcpus=1, ram="2Gi"))
    for n in range(_FLAVORS - 1):
        size = {"vcpus": 2 + 2 * (n % 7), "ram": f"{4 + 2 * n}Gi"}
        items.append(objects.resource("Flavor", f"flavor-{n}", **size, extraSpecs=_SPECS[n % len(_SPECS)]))
    items += map(objects.resident_pod, objects.residents(nodes, 0, pods))
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), encoding="utf-8")
    return path


def _report(samples: Samples, name: str, *arguments: object) -> Any:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, (_, report) = spent(), timed(*arguments, "-o", "json")
    samples.add(f"{name} CPU s", spent() - before)
    return json.loads(report)


def measure(run: Run) -> Samples:
    samples, nodes, fewer = Samples(), run.scale.nodes, run.scale.nodes // 5
    with tempfile.TemporaryDirectory() as name:
        wide = _dump(Path(name, "wide.json"), nodes, run.scale.pods)
        dense = _dump(Path(name, "dense.json"), fewer, _PODS_PER_NODE_TO_LOSE * fewer)
        for _ in range(run.scale.rounds):
            _report(samples, "flavors/audit", "audit", "-f", wide)
            shapes = _report(samples, "flavors/capacity", "capacity", "-f", wide)["shapes"]
            require(sum(each["complete"] and each["fits"] > 0 for each in shapes) == _FLAVORS, "a Flavor has no count")
            _report(samples, "lose/audit", "audit", "-f", dense)
            losses = _report(samples, "lose/capacity", "capacity", "--lose", keys.HOSTNAME, "-f", dense)["losses"]
            require(sum(each["displaced"] for each in losses) == _PODS_PER_NODE_TO_LOSE * fewer, "a pod was left out")
    return samples
