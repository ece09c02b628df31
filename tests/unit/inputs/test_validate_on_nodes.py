"""What `validate` finds by asking the filters about the files' nodes, and the names that it suggests."""

import random
import string
from pathlib import Path
from typing import Any

import pytest

from stowage.analysis.simulate import simulated
from stowage_cli.reports.scene import load_scene
from stowage_cli.validate import Finding, names, validate
from stowage_cli.validate.names import Names
from tests.unit.filters.test_plugins import install as install
from tests.unit.inputs.support import node, ours, pod, save, stream, workload

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"
HOSTS = [node("a", **{ZONE: "east", "disk": "nvme"}), node("b", **{ZONE: "west"})]
Object = dict[str, Any]


def sized(**limits: Any) -> Object:
    return {"containers": [{"name": "main", "image": "pause", "resources": {"limits": limits}}]}


def asking(specs: str) -> Object:
    return {"annotations": {"stowage.dev/extra-specs": specs}}


def term(side: str, key: str, app: str = "web") -> Object:
    return {"affinity": {side: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}}


def spread(key: str, action: str = "DoNotSchedule") -> Object:
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": action, "labelSelector": {}}
    return {"topologySpreadConstraints": [rule]}


def any_of(*keys: str) -> Object:
    terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in keys]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def tainted(host: Object, key: str, **spec: Any) -> Object:
    return host | {"spec": {"taints": [{"key": key, "effect": "NoSchedule"}], **spec}}


def with_inventory(name: str, inventory: str, **resources: Any) -> Object:
    host = node(name)
    host["metadata"]["annotations"] = {"stowage.dev/inventory": inventory}
    host["status"]["capacity"] |= resources
    return host


@pytest.fixture
def findings(tmp_path: Path):
    def check(*objects: Object, config: str = "") -> list[Finding]:
        config_files = [save(tmp_path, config, "config.yaml")] if config else []
        return validate([str(save(tmp_path, stream(*objects)))], config_files=config_files).findings

    return check


PAGES = ours("Flavor", "paged", vcpus=1, ram="1Gi", extraSpecs={"hw:mem_page_size": "any"})
PAGED = pod(metadata={"annotations": {"stowage.dev/flavor": "paged"}})
RACKS = ours("ServerGroup", "web", policy="anti-affinity", topologyKey=OLD_ZONE)
# The objects beside HOSTS, the one that is at fault, and words of its message or fix.
NEVER = [
    ([pod(**term("podAntiAffinity", OLD_ZONE))], "Pod web", f"Write {ZONE}, which has replaced"),
    ([pod(**term("podAffinity", "rack"))], "Pod web", "no node has the label rack"),
    ([pod(**spread(OLD_ZONE))], "Pod web", f"Write {ZONE}"),
    ([pod(**any_of("beta.kubernetes.io/os"))], "Pod web", "Write kubernetes.io/os"),
    ([pod(nodeSelector={"disks": "nvme"})], "Pod web", "Write disk."),
    ([pod(nodeSelector={"disk": "nvm"})], "Pod web", "Write nvme."),
    ([pod(nodeSelector={"disk": "nvme", ZONE: "west"})], "Pod web", "NodeAffinityFilter"),
    ([pod(nodeSelector={HOSTNAME: "c.corp"}), node("c.corp", **{HOSTNAME: "w2"})], "Pod web", "Write w2."),
    ([pod(**sized(cpu=5), schedulerName=None)], "Pod web", "insufficient cpu"),
    ([pod(**sized(**{"example.com/fpga": 1}))], "Pod web", "example.com/fpga"),
    ([pod(metadata=asking("trait:CUSTOM_A: required"))], "Pod web", "TraitsFilter"),
    ([pod(nodeSelector={"gpu": "yes"}), tainted(node("c", gpu="yes"), "gpu")], "Pod web", "tolerate or remove gpu"),
    ([pod(metadata={"labels": {"stowage.dev/server-group": "web"}}), RACKS], "ServerGroup web", f"Write {ZONE}"),
    ([PAGED, PAGES], "Flavor paged", "reports no NUMA cells"),
    ([ours("Flavor", "big", vcpus=1, ram="9Gi", namespaces=["shop"])], "Flavor big", "than the whole host"),
    (
        [ours("ImageProfile", "p", images=["pause"], properties={"hw_numa_nodes": "2"})],
        "ImageProfile p",
        "reports no NUMA cells",
    ),
    (
        [pod(), ours("ImageProfile", "p", images=["pause"], properties={"trait:CUSTOM_A": "required"})],
        "ImageProfile p",
        "TraitsFilter",
    ),
]


@pytest.mark.parametrize(("objects", "subject", "words"), NEVER, ids=[f"{each[1]}: {each[2]}" for each in NEVER])
def test_a_rule_that_no_node_can_meet_is_told_once(findings, objects: list, subject: str, words: str) -> None:
    [finding] = findings(*HOSTS, *objects)
    assert (finding.severity, finding.code, finding.object) == ("warning", "matches-nothing", subject)
    assert words in f"{finding.message} {finding.fix}"
    assert findings(*(each for each in objects if each["kind"] != "Node")) == []


CELLS = {
    "apiVersion": "topology.node.k8s.io/v1alpha2",
    "kind": "NodeResourceTopology",
    "metadata": {"name": "a"},
    "zones": [
        {
            "name": "node-0",
            "type": "Node",
            "resources": [
                {"name": name, "capacity": size, "allocatable": size, "available": size}
                for name, size in (("cpu", "4"), ("memory", "8Gi"))
            ],
        }
    ],
}
POSSIBLE = {
    "another pod may come": [*HOSTS, pod(**term("podAffinity", ZONE, "cache"))],
    "one of two terms": [*HOSTS, pod(**any_of(OLD_ZONE, ZONE))],
    "a soft spread": [*HOSTS, pod(**spread("rack", "ScheduleAnyway"))],
    "a cordon passes": [tainted(node("a"), "node.kubernetes.io/unschedulable", unschedulable=True), pod()],
    "a claim from elsewhere": [*HOSTS, pod(volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}])],
    "a Flavor's pods may have tolerations": [tainted(node("a"), "vms"), ours("Flavor", "a", vcpus=1, ram="1Gi")],
    "cells from a NodeResourceTopology": [*HOSTS, CELLS, PAGES, PAGED],
    "requests from limits": [pod(metadata=asking("hw:cpu_policy: dedicated"), **sized(cpu=2, memory="1Gi"))],
    "a full node": [node("a"), pod("old", nodeName="a", **sized(cpu=4)), pod(**sized(cpu=4))],
}


@pytest.mark.parametrize("case", POSSIBLE)
def test_a_rule_that_can_be_met_gets_no_finding(findings, case: str) -> None:
    assert findings(*POSSIBLE[case]) == []


@pytest.mark.parametrize("option", ["default_schedule_zone: north", "image_properties_default_architecture: s390x"])
def test_a_default_that_no_node_can_meet_is_told_at_its_line(findings, option: str) -> None:
    host = node("a", **{"kubernetes.io/arch": "amd64"})
    [finding] = findings(host, pod(), config=f"cpu_allocation_ratio: 2\n{option}\n")
    assert (finding.code, Path(finding.file).name, finding.line) == ("matches-nothing", "config.yaml", 2)


def test_a_plug_in_is_asked_too(findings, install) -> None:
    install({"stowage.filters": {"ShortNameFilter": "tests.unit.filters.test_plugins:ShortNameFilter"}})
    [finding] = findings(node("long"), pod(), config="longest_name: 3\nenabled_filters: [ShortNameFilter]\n")
    assert (finding.code, finding.field) == ("matches-nothing", "longest_name")
    assert "ShortNameFilter: the name is too long" in finding.message


def test_a_pod_is_warned_of_exactly_when_it_would_stay_pending_on_the_empty_nodes(tmp_path: Path) -> None:
    chance, outcomes = random.Random(11), set()
    hosts = [
        with_inventory("c", "{traits: [CUSTOM_A], localDisks: [1Ti]}", cpu=16),
        tainted(with_inventory("d", "{numa: [{cpus: 4, memory: 8Gi}]}", **{"example.com/fpga": 1}), "fpga"),
    ]
    specs = ["trait:CUSTOM_A: required", "trait:CUSTOM_A: forbidden", "hw:numa_nodes: 1", "local_disk:disk_num: 1"]
    rules = [sized(cpu=8), sized(**{"example.com/fpga": 1}), {"tolerations": [{"operator": "Exists"}]}, any_of("disk")]
    for _ in range(60):
        spec = {key: value for rule in chance.sample(rules, chance.randrange(3)) for key, value in rule.items()}
        asked = asking("\n".join(chance.sample(specs, chance.randrange(3))))
        path = str(save(tmp_path, stream(*chance.sample(HOSTS + hosts, 3), pod(metadata=asked, **spec))))
        scene = load_scene([path], False, (), None, None)
        with simulated(scene.engine, scene.unplaced) as [outcome]:
            found = validate([path]).findings
        assert bool(found) == (outcome.node is None), (spec, asked, found)
        outcomes.update(each.code for each in found)
        outcomes.add(bool(found))
    assert outcomes >= {True, False, "matches-nothing"}


PORTS = {"containers": [{"name": "main", "image": "pause", "ports": [{"containerPort": 80}]}], "hostNetwork": True}
# What takes a whole node: the pod's spec and extra specs, and words of the message.
ONE_TO_A_NODE = [
    (PORTS, "", "host port"),
    (PORTS | term("podAffinity", "kubernetes.io/os", "cache"), "", "host port"),
    (sized(cpu=3), "", "CPU"),
    (sized(memory="5Gi"), "", "memory"),
    (sized(**{"example.com/fpga": 1}), "", "example.com/fpga"),
    ({}, "local_disk:disk_num: 1", "LocalDiskFilter"),
]


@pytest.mark.parametrize(("spec", "specs", "words"), ONE_TO_A_NODE, ids=[each[2] for each in ONE_TO_A_NODE])
def test_whatever_keeps_the_surge_pod_out_deadlocks_a_rollout(findings, spec: Object, specs: str, words: str) -> None:
    def rollout(nodes: int, **strategy: Any) -> list[Finding]:
        hosts = [with_inventory(f"n{n}", "{localDisks: [1Ti]}", **{"example.com/fpga": 1}) for n in range(nodes)]
        deployment = workload("Deployment", pod_spec=spec, replicas=2, strategy=strategy)
        deployment["spec"]["template"]["metadata"] |= asking(specs)
        return findings(*hosts, deployment)

    [finding] = rollout(2)
    assert (finding.code, words in finding.message, "maxSurge: 0" in finding.fix) == ("rollout-deadlock", True, True)
    assert rollout(3) == rollout(2, type="Recreate") == rollout(2, rollingUpdate={"maxUnavailable": 1}) == []


@pytest.mark.parametrize(("written", "other"), [("db-2", "db-1"), ("zone-c", "zone-a"), ("eu-west", "eu-east")])
def test_another_name_is_not_suggested(written: str, other: str) -> None:
    assert Names([other]).near(written) == ""


def test_a_slip_is_found_among_many_names_by_comparing_a_few(monkeypatch: pytest.MonkeyPatch) -> None:
    chance, compared, closest = random.Random(11), [], names.closest
    monkeypatch.setattr(names, "closest", lambda word, found: compared.append(len(found)) or closest(word, found))
    words = ["".join(chance.choices(string.ascii_lowercase, k=12)) for _ in range(5000)]
    known = Names(words)
    for name in words[:200]:
        at = chance.randrange(len(name))
        assert known.near(name[:at] + chance.choice(["", "q", name[at] * 2]) + name[at + 1 :]) == name
    assert max(compared) <= 12
