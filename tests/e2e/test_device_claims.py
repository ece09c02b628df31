"""Cells, disks and devices on the real control plane: claimed at bind, kept across a restart, freed with the pod."""

import json

import pytest

from stowage.api import keys
from tests.e2e.harness import Cluster, flavor, node, pod

INVENTORY = {"numa": [{"cpus": 4, "memory": "8Gi"}], "localDisks": ["1Ti"], "vgpus": [{"type": "t", "count": 1}]}
WISHES = {
    "NUMATopologyFilter": {"hw:cpu_policy": "dedicated"},
    "LocalDiskFilter": {"local_disk:disk_num": "1"},
    "VGPUFilter": {"resources:VGPU": "1"},
    "PciPassthroughFilter": {"pci_passthrough:alias": "nic:1"},
}
TOPOLOGY_GROUP = "topology.node.k8s.io"
TOPOLOGY_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": f"noderesourcetopologies.{TOPOLOGY_GROUP}",
        "annotations": {"api-approved.kubernetes.io": "unapproved, a test's stand-in"},
    },
    "spec": {
        "group": TOPOLOGY_GROUP,
        "scope": "Cluster",
        "names": {"kind": "NodeResourceTopology", "plural": "noderesourcetopologies"},
        "versions": [
            {
                "name": "v1alpha2",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


@pytest.fixture
def stowage_config():
    return {"pci_aliases": {"nic": {"resource": "example.com/nic"}}}


def asking(name, specs, cpu=1):
    return pod(name.lower(), cpu=cpu, annotations={keys.EXTRA_SPECS: json.dumps(specs)})


def test_claims_outlast_the_extender_and_the_flavor_and_end_with_the_pod(stowage: Cluster):
    host = node("a", cpu=32, annotations={keys.INVENTORY: json.dumps(INVENTORY)}, resources={"example.com/nic": "1"})
    everything = {key: value for specs in WISHES.values() for key, value in specs.items()}
    stowage.given(host, flavor("all", 4, "1Gi", extraSpecs=everything))
    stowage.create(pod("holder", annotations={keys.FLAVOR: "all"}))
    stowage.wait_placed("holder")
    stowage.api.delete("Flavor", "all")
    stowage.sandbox["extender"].restart()

    stowage.create(*(asking(name, specs) for name, specs in WISHES.items()))
    for name in WISHES:
        stowage.wait_pending(name.lower(), name)

    stowage.api.delete("Pod", "holder")
    stowage.wait_settled(placed=len(WISHES))


def test_cells_come_from_a_node_resource_topology(stowage: Cluster, request):
    stowage.sandbox.install_crds([TOPOLOGY_CRD])
    request.addfinalizer(lambda: stowage.api.delete("CustomResourceDefinition", TOPOLOGY_CRD["metadata"]["name"]))
    stowage.given(node("a"), node("b"))
    cpus = [{"name": "cpu", "capacity": "4", "allocatable": "4", "available": "4"}]
    topology = {
        "apiVersion": f"{TOPOLOGY_GROUP}/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": "b"},
        "zones": [{"name": f"node-{n}", "type": "Node", "resources": cpus} for n in range(2)],
    }
    stowage.api.request("POST", f"/apis/{TOPOLOGY_GROUP}/v1alpha2/noderesourcetopologies", topology)
    # It would find the new CRD by itself, but only at its next look.
    stowage.sandbox["extender"].restart()

    stowage.create(asking("narrow", {"hw:numa_nodes": "1"}, cpu=6))
    stowage.wait_pending("narrow", "does not fit the host's NUMA cells")
    stowage.create(asking("wide", {"hw:numa_nodes": "2"}, cpu=6))
    assert stowage.wait_placed("wide") == "b"
