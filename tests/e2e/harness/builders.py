"""Manifests as plain dicts. Further keyword arguments go into `spec` under their Kubernetes names."""

from typing import Any

from stowage_cli.sandbox import Object

Strings = dict[str, str] | None
STOWAGE = "stowage.dev/v1alpha1"


def _object(api_version: str, kind: str, name: str, spec: Object, **metadata: Any) -> Object:
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def namespace(name: str, labels: Strings = None) -> Object:
    return _object("v1", "Namespace", name, {}, labels=labels)


def node(
    name: str,
    *,
    cpu: int | str = 8,
    memory: str = "32Gi",
    labels: Strings = None,
    annotations: Strings = None,
    resources: Strings = None,
    arch: str = "amd64",
    ready: bool = True,
    **spec: Any,
) -> Object:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/arch": arch, "kubernetes.io/os": "linux", **(labels or {})}
    room = {"cpu": str(cpu), "memory": memory, "ephemeral-storage": "100Gi", "pods": "110", **(resources or {})}
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": str(ready)}],
        "nodeInfo": {"architecture": arch, "operatingSystem": "linux"},
    }
    return _object("v1", "Node", name, spec, labels=labels, annotations=annotations) | {"status": status}


def pod(
    name: str,
    *,
    namespace: str = "default",
    group: str | None = None,
    cpu: int | str | None = None,
    memory: str | None = None,
    limits: Strings = None,
    labels: Strings = None,
    annotations: Strings = None,
    image: str = "registry.k8s.io/pause:3.10",
    **spec: Any,
) -> Object:
    requests = {key: str(value) for key, value in {"cpu": cpu, "memory": memory}.items() if value is not None}
    container = {"name": "main", "image": image, "resources": {"requests": requests, "limits": limits or {}}}
    labels = (labels or {}) | ({"stowage.dev/server-group": group} if group else {})
    spec = {"schedulerName": "stowage", "containers": [container], **spec}
    return _object("v1", "Pod", name, spec, namespace=namespace, labels=labels, annotations=annotations)


def _workload(kind: str, template: Object, replicas: int, spec: Object) -> Object:
    meta = template["metadata"]
    labels = {"app": meta["name"], **meta.get("labels", {})}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": labels["app"]}},
        "template": {"metadata": {"labels": labels, "annotations": meta.get("annotations")}, "spec": template["spec"]},
        **spec,
    }
    return _object("apps/v1", kind, meta["name"], spec, namespace=meta["namespace"])


def deployment(template: Object, replicas: int, **spec: Any) -> Object:
    """Named after the pod `template`. Its pods carry the label app=NAME."""
    return _workload("Deployment", template, replicas, spec)


def stateful_set(template: Object, replicas: int, **spec: Any) -> Object:
    return _workload("StatefulSet", template, replicas, {"serviceName": template["metadata"]["name"], **spec})


def group(name: str, policy: str, *, namespace: str = "default", **spec: Any) -> Object:
    return _object(STOWAGE, "ServerGroup", name, {"policy": policy, **spec}, namespace=namespace)


def aggregate(name: str, **spec: Any) -> Object:
    return _object(STOWAGE, "HostAggregate", name, spec)


def flavor(name: str, vcpus: int, ram: str, **spec: Any) -> Object:
    return _object(STOWAGE, "Flavor", name, {"vcpus": vcpus, "ram": ram, **spec})


def quota(name: str, *, namespace: str = "default", aggregate: str = "", **hard: int | str) -> Object:
    spec = {"hard": hard} | ({"aggregate": aggregate} if aggregate else {})
    return _object(STOWAGE, "PlacementQuota", name, spec, namespace=namespace)
