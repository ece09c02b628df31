"""Objects that the API server accepts (+) or refuses (-). REQUIRED and PREFERRED stand for the long field names."""

# ruff: noqa: E501 (one object to a line)

from collections.abc import Iterator
from typing import Any

import yaml

_POD_SPECS = """
+ {}
+ {schedulerName: "Any Name"}
- {schedulername: stowage}
- {containers: []}
- {containers: [{name: a}]}
- {containers: [{image: a}]}
- {containers: [{name: A_b, image: a}]}
- {containers: [{name: a, image: a}], initContainers: [{name: a, image: a}]}
- {containers: [{name: a, image: a, affinity: {}}]}
- {containers: [{name: a, image: a, env: [{name: PORT, value: 80}]}]}
+ {containers: [{name: a, image: a, readinessProbe: {httpGet: {port: http}}, livenessProbe: {tcpSocket: {port: 80}}}]}
+ {volumes: [{name: a, emptyDir: {sizeLimit: 1000}}], affinity: null, tolerations: null}
+ {nodeSelector: {disk: ssd, example.com/empty: ""}}
- {nodeSelector: {zone: 1}}
- {nodeSelector: {ssd: true}}
- {nodeSelector: {disk: fast ssd}}
- {nodeSelector: {a/b/c: d}}
- {nodeSelector: [disk]}
- {nodeName: Compute01}
- {priorityClassName: High_One}
- {preemptionPolicy: Sometimes}
- {restartPolicy: always}
+ {schedulingGates: [{name: example.com/wait}]}
- {schedulingGates: [{name: a}, {name: a}]}
- {schedulingGates: [{name: a}], nodeName: a}
- {affinity: {nodeAntiAffinity: {}}}
- {affinity: {podantiaffinity: {}}}
- {affinity: {nodeAffinity: {requiredDuringSchedulingRequiredDuringExecution: {}}}}
- {affinity: {nodeAffinity: {REQUIRED: {}}}}
- {affinity: {nodeAffinity: {REQUIRED: [{nodeSelectorTerms: [{}]}]}}}
- {affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms: []}}}}
+ {affinity: {nodeAffinity: {PREFERRED: [{weight: 100}]}}}
- {affinity: {nodeAffinity: {PREFERRED: [{weight: 101, preference: {}}]}}}
- {affinity: {nodeAffinity: {PREFERRED: [{weight: "1", preference: {}}]}}}
- {affinity: {nodeAffinity: {PREFERRED: [{preference: {}}]}}}
+ {affinity: {nodeAffinity: {PREFERRED: [{weight: 1, preference: {matchExpressions: [{key: a, operator: In, values: [a b]}]}}]}}}
+ {affinity: {podAffinity: {PREFERRED: [{weight: 1, podAffinityTerm: {topologyKey: a}}]}}}
- {affinity: {podAffinity: {PREFERRED: [{weight: 0, podAffinityTerm: {topologyKey: a}}]}}}
- {affinity: {podAffinity: {PREFERRED: [{weight: 1, podAffinityTerm: {labelSelector: {}}}]}}}
- {affinity: {podAffinity: {PREFERRED: [{weight: 1, topologyKey: a}]}}}
- {affinity: {podAffinity: {PREFERRED: [{weight: 1}]}}}
+ {tolerations: [{operator: Exists}, {key: a}, {key: a, value: b, effect: NoExecute, tolerationSeconds: 1}]}
- {tolerations: [{value: a}]}
- {tolerations: [{key: a b}]}
- {tolerations: [{key: a, value: a b}]}
- {tolerations: [{key: a, operator: Exists, value: b}]}
- {tolerations: [{key: a, operator: In}]}
- {tolerations: [{key: a, effect: noschedule}]}
- {tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 1}]}
- {topologySpreadConstraints: [&a {maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}, *a]}
- {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 1, hostPort: 2}]}]}
"""
_CONTAINERS = """
+ {resources: {requests: {cpu: 0.5, memory: 1073741824}, limits: {cpu: 1, memory: 2G}}}
+ {resources: {requests: {memory: 400m}}}
- {resources: {requests: {memory: 4GB}}}
- {resources: {requests: {memory: 4 Gi}}}
- {resources: {requests: {memory: 4K}}}
- {resources: {requests: {cpu: "0,5"}}}
- {resources: {requests: {cpu: -1}}}
- {resources: {requests: {cpu: true}}}
- {resources: {requests: {cpu: 2}, limits: {cpu: 1500m}}}
- {resources: {requests: {ram: 1Gi}}}
- {resources: {request: {cpu: 1}}}
+ {resources: {limits: {nvidia.com/gpu: 1}}}
- {resources: {requests: {nvidia.com/gpu: 1}}}
- {resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 2}}}
- {resources: {limits: {nvidia.com/gpu: 500m}}}
+ {resources: {limits: {hugepages-2Mi: 4Mi, cpu: 1}}}
- {resources: {limits: {hugepages-2Mi: 4Mi}}}
+ {ports: [{containerPort: 53, hostPort: 53}, {containerPort: 53, hostPort: 53, protocol: UDP}]}
- {ports: [{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80}]}
- {ports: [{containerPort: 1, hostPort: 65536}]}
- {ports: [{hostPort: 80}]}
- {ports: [{containerPort: 80, protocol: tcp}]}
"""
_NODE_TERMS = """
+ {}
+ {matchExpressions: [{key: a, operator: NotIn, values: [b]}, {key: b, operator: DoesNotExist}]}
+ {matchExpressions: [{key: a, operator: Gt, values: ["4"]}]}
+ {matchExpressions: [{key: a, operator: Gt, values: [four]}]}
- {matchExpressions: [{key: a, operator: Gt, values: [4]}]}
- {matchExpressions: [{key: a, operator: Lt, values: ["1", "2"]}]}
- {matchExpressions: [{key: a, operator: in, values: [b]}]}
- {matchExpressions: [{key: a, operator: In}]}
- {matchExpressions: [{key: a, operator: In, values: b}]}
- {matchExpressions: [{key: a, operator: In, values: [a b]}]}
- {matchExpressions: [{key: a, operator: Exists, values: [b]}]}
- {matchExpressions: [{operator: Exists}]}
- {matchLabels: {a: b}}
+ {matchFields: [{key: metadata.name, operator: NotIn, values: [a]}]}
- {matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}
- {matchFields: [{key: metadata.name, operator: In, values: [A]}]}
- {matchFields: [{key: spec.name, operator: In, values: [a]}]}
"""
_POD_TERMS = """
+ {topologyKey: zone, labelSelector: {matchLabels: {app: web}}, namespaces: []}
+ {topologyKey: zone, namespaceSelector: {}}
- {labelSelector: {}}
- {topologyKey: "", labelSelector: {}}
- {topologykey: zone, labelSelector: {}}
- {topologyKey: a b, labelSelector: {}}
- {labelSelector: {topologyKey: zone}}
- {topologyKey: zone, labelSelector: {app: web}}
- {topologyKey: zone, labelSelector: {matchExpressions: [{key: a, operator: Gt, values: ["1"]}]}}
- {topologyKey: zone, labelSelector: {matchExpressions: [{key: a, operator: In, values: [a b]}]}}
- {topologyKey: zone, namespaces: ["*"]}
- {topologyKey: zone, namespaceSelector: {matchLabels: {a b: c}}}
+ {topologyKey: zone, labelSelector: {}, matchLabelKeys: [app], mismatchLabelKeys: [tenant]}
+ {topologyKey: zone, labelSelector: {matchLabels: {other: a}}, matchLabelKeys: [other]}
- {topologyKey: zone, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [app]}
- {topologyKey: zone, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [a]}
- {topologyKey: zone, matchLabelKeys: [app]}
"""
_SPREADS = """
+ {}
+ {minDomains: 3, nodeTaintsPolicy: Honor, labelSelector: {}, matchLabelKeys: [app]}
- {maxSkew: 0}
- {maxSkew: null}
- {topologyKey: null}
- {whenUnsatisfiable: null}
- {minDomains: 0}
- {minDomains: 2, whenUnsatisfiable: ScheduleAnyway}
- {nodeAffinityPolicy: honor}
- {matchLabelKeys: [app]}
- {labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [app]}
"""
_METADATA = """
+ {generateName: web-}
+ {name: a.b, labels: {a: null}, annotations: {Example.com/A: "é"}, creationTimestamp: null}
- {}
- {name: Web}
- {name: web, labels: {version: 1.0}}
- {name: web, labels: {a: -b}}
- {name: web, annotations: {a b: c}}
- {name: web, label: {a: b}}
"""
_DEPLOYMENTS = """
+ {replicas: 0}
- {replicas: -1}
- {replicas: "3"}
- {selector: null}
- {selector: {}}
- {selector: {matchLabels: {app: other}}}
- {template: null}
- {schedulerName: stowage}
+ {strategy: {rollingUpdate: {maxSurge: 0}}}
+ {strategy: {rollingUpdate: {maxSurge: 200%, maxUnavailable: 0}}}
- {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}
- {strategy: {rollingUpdate: {maxSurge: "1"}}}
- {strategy: {rollingUpdate: {maxUnavailable: 101%}}}
- {strategy: {type: Recreate, rollingUpdate: {}}}
- {strategy: {type: Rolling}}
"""
_JOBS = """
+ {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
- {template: {spec: {containers: [{name: a, image: a}]}}}
- {parallelism: -1, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
- {parallelism: 2, completionMode: Indexed, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
"""
_NODES = """
+ {spec: {taints: [{key: a, effect: NoExecute}]}, status: {capacity: {cpu: 4}, nodeInfo: {architecture: arm64}}}
- {spec: {taints: [{key: a}]}}
- {spec: {taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]}}
- {status: {allocatable: {memory: 16GB}}}
- {status: {allocatable: {pods: 1500m}}}
- {status: {conditions: [{type: Ready, status: true}]}}
"""
_SERVER_GROUPS = """
+ {policy: anti-affinity, maxPerDomain: 3, topologyKey: example.com/rack, initialSize: 9, memberKey: vm}
+ {policy: affinity, maxPerDomain: null, podSelector: {matchExpressions: [{key: a, operator: Exists}]}}
- {}
- {policy: antiaffinity}
- {policy: affinity, maxPerDomain: 1}
- {policy: anti-affinity, maxPerDomain: 0}
- {policy: anti-affinity, maxPerDomain: 1.5}
- {policy: affinity, topologykey: rack}
- {policy: affinity, topologyKey: ""}
- {policy: affinity, topologyKey: "rack\\n"}
- {policy: affinity, initialSize: "3"}
- {policy: affinity, matchLabelKeys: [a, a]}
- {policy: affinity, matchLabelKeys: [null]}
- {policy: affinity, podSelector: {}}
- {policy: affinity, podSelector: {matchLabels: {}}}
- {policy: affinity, podSelector: {matchLabels: {a: null}}}
- {policy: affinity, podSelector: {matchLabels: {a b: c}}}
- {policy: affinity, podSelector: {matchExpressions: [{key: a, operator: In}]}}
- {policy: affinity, podSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}
"""
_AGGREGATES = """
+ {}
+ {hosts: [a.example.com], availabilityZone: A_1, metadata: {availability_zone: A_1, ram_allocation_ratio: ".5"}}
+ {metadata: {size_from: limits, max_instances_per_host: "0", "any key": "any, value"}, nodeLabels: {zone: "1"}}
+ {taints: [{key: a, effect: NoSchedule}], dedicated: {namespaces: [bank], confine: true}, isolated: true}
+ {inventory: {capabilities: {a: [1, {b: c}]}, localDisks: [1Ti, 1000], numa: [{cpus: 2, memory: 1Gi, dedicatedCpus: 2}]}}
- {hosts: [Compute01]}
- {hosts: [a, a]}
- {hosts: a}
- {availabilityZone: zone one}
- {availabilityZone: ""}
- {availabilityZone: a, metadata: {availability_zone: b}}
- {metadata: {availability_zone: zone one}}
- {metadata: {ssd: true}}
- {metadata: {cpu_allocation_ratio: 4.5}}
- {metadata: {cpu_allocation_ratio: "4:1"}}
- {metadata: {disk_allocation_ratio: "0.0"}}
- {metadata: {max_instances_per_host: "5.0"}}
- {metadata: {size_from: flavor}}
- {metadata: {"": a}}
- {nodeSelector: {rack: a}}
- {nodeLabels: {aggregate.stowage.dev/a: "true"}}
- {nodeLabels: {a b: c}}
- {taints: [{key: a, effect: NoExecute}]}
- {taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]}
- {dedicated: {namespaces: []}}
- {dedicated: {confine: true}}
- {isolated: "true"}
- {inventory: {numa: [{cpus: 2, memory: 1Gi, dedicatedCpus: 3}]}}
- {inventory: {numa: [{cpus: 2, memory: 1Gi, hugepages: {2MB: 1}}]}}
- {inventory: {localDisks: [960GB]}}
- {inventory: {vgpus: [{type: a}]}}
"""
_FLAVORS = """
+ {vcpus: 2, ram: 4Gi, disk: 0, extraSpecs: {"hw:numa_nodes": "2"}}
+ {vcpus: 1, ram: 1073741824}
- {vcpus: 2}
- {vcpus: 0, ram: 1Gi}
- {vcpus: 0.5, ram: 1Gi}
- {vcpus: 99999999999999999999, ram: 1Gi}
- {vcpus: 1, ram: 4096}
- {vcpus: 1, ram: 4GB}
- {vcpus: 1, ram: 1Gi, disk: -1}
- {vcpus: 1, ram: 1Gi, extraSpecs: {"hw:numa_nodes": 1}}
- {vcpus: 1, ram: 1Gi, extra_specs: {}}
"""
_IMAGE_PROFILES = """
+ {images: ["registry.example.com/*"], properties: {hw_architecture: x86_64}}
- {images: []}
- {properties: {}}
"""

Object = dict[str, Any]
_LABELS = {"app": "web"}
_CONTAINER = {"name": "main", "image": "pause"}
_SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def _object(version: str, kind: str, spec: Object, name: str = "probe") -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": _LABELS}, "spec": spec}


def _pod(spec: Object) -> Object:
    return _object("v1", "Pod", {"containers": [_CONTAINER], **spec})


def _workload(kind: str, spec: Object, name: str = "probe") -> Object:
    template = {"metadata": {"labels": _LABELS}, "spec": {"containers": [_CONTAINER]}}
    return _object("apps/v1", kind, {"selector": {"matchLabels": _LABELS}, "template": template, **spec}, name)


def _ours(kind: str, spec: Object, name: str = "probe") -> Object:
    return _object("stowage.dev/v1alpha1", kind, spec, name)


_TABLES = {
    "pod": (_POD_SPECS, _pod),
    "container": (_CONTAINERS, lambda part: _pod({"containers": [_CONTAINER | part]})),
    "node term": (_NODE_TERMS, lambda t: _pod({"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [t]}}}})),
    "pod term": (_POD_TERMS, lambda term: _pod({"affinity": {"podAntiAffinity": {_REQUIRED: [term]}}})),
    "spread": (_SPREADS, lambda part: _pod({"topologySpreadConstraints": [_SPREAD | part]})),
    "metadata": (_METADATA, lambda metadata: _pod({}) | {"metadata": metadata}),
    "Deployment": (_DEPLOYMENTS, lambda spec: _workload("Deployment", spec)),
    "Job": (_JOBS, lambda spec: _object("batch/v1", "Job", spec)),
    "Node": (_NODES, lambda parts: _object("v1", "Node", {}) | parts),
    "ServerGroup": (_SERVER_GROUPS, lambda spec: _ours("ServerGroup", spec)),
    "HostAggregate": (_AGGREGATES, lambda spec: _ours("HostAggregate", spec)),
    "Flavor": (_FLAVORS, lambda spec: _ours("Flavor", spec)),
    "ImageProfile": (_IMAGE_PROFILES, lambda spec: _ours("ImageProfile", spec)),
    "group name": (f"+ {'a' * 63}\n- {'a' * 64}\n- A", lambda name: _ours("ServerGroup", {"policy": "affinity"}, name)),
    "StatefulSet name": ("+ db\n- db.main", lambda name: _workload("StatefulSet", {}, name)),
}


def verdicts() -> Iterator[tuple[str, Object, bool]]:
    """A description, the object, and whether it is accepted."""
    for title, (table, build) in _TABLES.items():
        for row in table.strip().split("\n"):
            part = yaml.safe_load(row[2:].replace("REQUIRED", _REQUIRED).replace("PREFERRED", _PREFERRED))
            yield f"{title} {row}", build(part), row[0] == "+"
