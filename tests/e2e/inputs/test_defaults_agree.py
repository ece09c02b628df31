"""What the loader makes of raw manifests, against what kubectl, the API server and the controllers make of them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest
import yaml

from stowage.api import kinds
from stowage.api.objects import Node, Pod, Resources
from stowage.api.quantity import milli
from stowage_cli.inputs import load
from stowage_cli.inputs.reader import read_documents
from stowage_cli.inputs.sources import Source
from stowage_cli.sandbox import ApiError
from stowage_cli.validate import validate
from tests.e2e.harness import Cluster, wait_for
from tests.e2e.inputs.dry_run import dry_run

POLICIES = """
{apiVersion: v1, kind: Namespace, metadata: {name: limited}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: limited}
spec:
  limits:
    - {type: Container, max: {cpu: 4}, default: {memory: 1Gi}, defaultRequest: {memory: 256Mi}, min: {cpu: 1m}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata}
handler: kata
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
scheduling: {nodeSelector: {runtime: kata}, tolerations: [{key: runtime, operator: Exists}]}
"""
PODS = """
bare: {}
limits-only: {containers: [{name: a, image: a, resources: {limits: {cpu: 1.5, memory: 1e9}, requests: {cpu: 1}}}]}
init-limits: {initContainers: [{name: b, image: a, resources: {limits: {example.com/gpu: 2}}}]}
pod-level:
  resources: {limits: {cpu: 2, memory: 2Gi}}
  containers: [{name: a, image: a, resources: {limits: {cpu: 1}}}]
host-network: {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80}]}]}
tolerates-all: {tolerations: [{operator: Exists}]}
tolerates-one: {tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}]}
urgent: {priorityClassName: urgent}
critical: {priorityClassName: system-node-critical}
kata: {runtimeClassName: kata, nodeSelector: {disk: ssd}}
label-keys:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, labelSelector: {}, matchLabelKeys: [app, absent], mismatchLabelKeys: [tenant]}
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [app]}}
"""
SPREAD = {"maxSkew": 1, "topologyKey": "a", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
WORKLOADS = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: SPEC}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec: {selector: {matchLabels: {app: plain}}, template: {metadata: {labels: {app: plain}}, spec: SPEC}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  ordinals: {start: 5}
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: SPEC}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: batch}
spec:
  parallelism: 5
  completions: 2
  completionMode: Indexed
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
""".replace("SPEC", "{containers: [{name: a, image: a}]}")
VALUES = """
apiVersion: example.com/v1
kind: Probe
metadata: {name: probe}
words: [y, N, yes, On, oFF, TRUE, tRUE, ~, Null, "no", 'on', =, <<, 2024-01-01, 2024-01-01T10:00:00Z, 12:30, 4:1]
numbers: [0, -0, +1, 010, 08, 0o17, 0x1F, 0b11, 1_000, 1e3, 1E-2, 4.0, 1.10, .5, 5., 1e, 0x, 1.2.3, 500m, -, 1e999]
tagged: [!!str 1, !!int "2", !!float 3, !!binary aGk=, !custom 4]
keys: {1: a, on: b, 1.5: c, 010: d}
repeated: {a: 1, a: 2}
base: &base {a: 1, b: 2}
other: &other {b: 3, c: 4}
merged-first: {<<: *base, a: 9}
merged-last: {a: 9, <<: *base}
merged-both: {<<: [*base, *other]}
"""


@pytest.fixture
def policies(cluster: Cluster) -> Cluster:
    for obj in yaml.safe_load_all(POLICIES):
        cluster.api.apply(obj)
    return cluster


def saved(tmp_path: Path, text: str) -> Path:
    path = tmp_path / "input.yaml"
    path.write_text(text)
    return path


def comparable(value: Any) -> Any:
    """With quantities as numbers, and no difference between absent and empty."""
    if isinstance(value, Resources):
        lists = {"requests": value.requests, "limits": value.limits}
        return {key: {name: milli(each) for name, each in found.items()} for key, found in lists.items() if found}
    if isinstance(value, msgspec.Struct):
        return {key: plain for key, each in msgspec.structs.asdict(value).items() if (plain := comparable(each))}
    return [comparable(each) for each in value] if isinstance(value, tuple) else value


def test_raw_pods_get_the_defaults_that_the_api_server_gives_them(policies: Cluster, tmp_path: Path) -> None:
    specs = yaml.safe_load(PODS)
    if int(policies.api.request("GET", "/version")["minor"]) >= 34:
        specs["spread"] = {"topologySpreadConstraints": [SPREAD | {"matchLabelKeys": ["app"]}]}
    else:
        del specs["pod-level"]
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": "web", "tenant": "a"}, **scope},
            "spec": {"containers": [{"name": "a", "image": "a"}], **spec},
        }
        for name, spec in specs.items()
        for scope in ({}, {"namespace": "limited"})
        if not (scope and name == "pod-level")
    ]
    loaded = load([saved(tmp_path, yaml.safe_dump_all(pods) + "---" + POLICIES)]).pending

    def stored() -> list[Pod] | None:
        # Admission reads the policies from its caches, which follow a moment behind.
        with suppress(ApiError):
            found = [msgspec.convert(dry_run(policies, pod), Pod) for pod in pods]
            return found if all(pod.spec.priority for pod in found) else None
        return None

    for ours, theirs in zip(loaded, wait_for(stored, "the API server to see the policies"), strict=True):
        assert (str(ours), comparable(ours.spec)) == (str(theirs), comparable(theirs.spec))


def test_other_kinds_get_their_defaults_too(shared_cluster: Cluster, tmp_path: Path) -> None:
    text = """
{apiVersion: v1, kind: Namespace, metadata: {name: probe, labels: {a: b}}}
---
{apiVersion: v1, kind: Node, metadata: {name: probe}, status: {capacity: {cpu: "4", pods: "9"}}}
---
{apiVersion: stowage.dev/v1alpha1, kind: ServerGroup, metadata: {name: probe}, spec: {policy: affinity}}
---
{apiVersion: stowage.dev/v1alpha1, kind: HostAggregate, metadata: {name: probe}, spec: {dedicated: {namespaces: [a]}}}
"""
    loaded = {
        type(each).__name__: each for each in load([saved(tmp_path, text)]).objects if each.metadata.name == "probe"
    }
    stored = {
        obj["kind"]: msgspec.convert(dry_run(shared_cluster, obj), kinds.BY_NAME[obj["kind"]].type)
        for obj in yaml.safe_load_all(text)
    }

    assert loaded["Namespace"].metadata.labels == stored["Namespace"].metadata.labels
    assert isinstance(loaded["Node"], Node)
    assert loaded["Node"].status.allocatable == stored["Node"].status.allocatable
    assert loaded["ServerGroup"].metadata.namespace == stored["ServerGroup"].metadata.namespace
    assert loaded["ServerGroup"].spec == stored["ServerGroup"].spec
    assert loaded["HostAggregate"].spec == stored["HostAggregate"].spec


def test_workloads_become_the_pods_that_the_controllers_create(cluster: Cluster, tmp_path: Path) -> None:
    def shape(pod: Pod) -> tuple[Any, ...]:
        owner = pod.metadata.controller
        labels = {key: "" if key.endswith(("hash", "uid")) else value for key, value in pod.metadata.labels.items()}
        return owner.kind, owner.api_version, owner.name.split("-")[0], sorted(labels.items()), pod.volume_claims

    path = saved(tmp_path, WORKLOADS)
    expected = load([path]).pending
    cluster.create(*yaml.safe_load_all(WORKLOADS))
    wait_for(lambda: len(cluster.api.items("Pod", "default")) == 7, "the controllers to create their pods")
    created = [msgspec.convert(pod, Pod) for pod in cluster.api.items("Pod", "default")]
    assert sorted(map(shape, expected)) == sorted(map(shape, created))

    bound = [msgspec.structs.replace(pod, spec=msgspec.structs.replace(pod.spec, node_name="a")) for pod in created]
    assert load([path], live=bound).pending == []
    # Those that still wait are made again from the template, and not doubled.
    assert sum(isinstance(each, Pod) for each in load([path], live=created).objects) == len(created)
    for form in ("yaml", "json"):
        dump = tmp_path / f"dump.{form}"
        dump.write_text(
            cluster.kubectl("get", "all,namespaces,pvc,stowage", "--show-managed-fields", "-o", form).stdout
        )
        dumped = load([dump])
        assert dumped.notes == validate([str(dump)]).findings == []
        assert {pod.metadata.uid: pod.spec for pod in dumped.pending} == {p.metadata.uid: p.spec for p in created}


def test_yaml_values_are_read_as_kubectl_reads_them(shared_cluster: Cluster, tmp_path: Path) -> None:
    path = saved(tmp_path, VALUES)
    theirs = shared_cluster.kubectl("patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", path)
    [ours] = read_documents(Source(path))

    assert theirs.returncode == 0, theirs.stderr
    assert json.dumps(ours.body, sort_keys=True, indent=1) == json.dumps(
        json.loads(theirs.stdout), sort_keys=True, indent=1
    )
