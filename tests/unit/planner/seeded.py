"""Seeded clusters that have something of everything, and that break some of their rules."""

import json
import random

from stowage.api import keys
from tests.e2e.harness import group, node, pod
from tests.storage import ZONE, bound, mounting
from tests.unit.reports.support import owned, required

GPU = "example.com/gpu"
INVENTORY = {"numa": [{"cpus": 8, "memory": "16Gi"}] * 2, "vgpus": [{"type": "a", "count": 4}] * 2}
GROUPS = {
    "host-apart": {"policy": "anti-affinity"},
    "rack-apart": {"policy": "anti-affinity", "topologyKey": "rack", "maxPerDomain": 2},
    "bound": {"policy": "affinity", "topologyKey": "rack"},
    "splittable": {"policy": "affinity", "topologyKey": "rack", "splitDuringMoves": True},
    "soft": {"policy": "soft-anti-affinity", "topologyKey": "rack"},
}
KINDS = [*GROUPS, "plain", "plain", "numa", "vgpu", "gpu", "local", "zonal", "native", "spread", "follower", "port"]


def seeded(seed, nodes=8, workloads=10):
    draw, names = random.Random(seed), [f"n{number}" for number in range(nodes)]
    given = []
    for number, name in enumerate(names):
        labels = {"rack": f"r{number // 2}", ZONE: f"z{number % 2}"}
        more = {"annotations": {keys.INVENTORY: json.dumps(INVENTORY)}, "resources": {GPU: str(number % 3 * 2)}}
        given.append(node(name, cpu=16, memory="32Gi", labels=labels, **more))
    for number in range(workloads):
        given += _workload(draw, f"w{number}", draw.choice(KINDS) if number else "plain", names)
    return [*given, owned(pod("waiting", cpu=draw.randint(11, 15), memory="8Gi"), name="waiting")]


def _workload(draw, app, kind, names):
    selector = {"matchLabels": {"app": app}}
    fields = {"cpu": draw.randint(1, 3), "memory": f"{draw.randint(1, 6)}Gi", "labels": {"app": app}}
    if kind in GROUPS:
        fields["group"] = app
        yield group(app, **GROUPS[kind])
    fields |= {
        "numa": {"annotations": {keys.EXTRA_SPECS: json.dumps({"hw:numa_nodes": "1"})}},
        "vgpu": {"annotations": {keys.EXTRA_SPECS: json.dumps({"resources:VGPU": "3"})}},
        "gpu": {"limits": {GPU: "1"}},
        "native": {"affinity": required("podAntiAffinity", {"app": app})},
        "follower": {"affinity": required("podAffinity", {"app": "w0"}, "rack")},
        "spread": {"topologySpreadConstraints": [_spread(selector)]},
    }.get(kind, {})
    if draw.random() < 0.5:
        spec = {"selector": selector, "maxUnavailable": draw.choice([1, 2, 2, 3])}
        meta = {"name": app, "namespace": "default"}
        yield {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": meta, "spec": spec}
    first = draw.randrange(len(names) // 2) * 2
    for number in range(draw.randint(2, 4)):
        near = kind in ("bound", "splittable") and draw.random() < 0.9
        name, on = f"{app}-{number}", draw.choice(names[first : first + 2] if near else names)
        if kind in ("local", "zonal"):
            yield from bound(name, on=on) if kind == "local" else bound(name, on=f"z{names.index(on) % 2}", key=ZONE)
            fields["volumes"] = mounting(name)
        made = owned(pod(name, nodeName=on, **fields), name=app)
        if kind == "port":
            made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        yield made


def _spread(selector):
    return {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
