"""Builders for the objects that unit tests feed to a Cluster."""

import itertools

import msgspec

from stowage.api import keys
from stowage.api.budgets import PodDisruptionBudget
from stowage.api.objects import Namespace, Node, Pod
from stowage.api.resources import Flavor, HostAggregate, ImageProfile, PlacementQuota, ServerGroup
from stowage.cluster import Cluster
from stowage.config import Config
from stowage.engine import Engine

_serial = itertools.count()


def _meta(name, **more):
    return {"name": name, "uid": f"uid-{name}", **{key: value for key, value in more.items() if value is not None}}


def node(name, cpu="8", memory="16Gi", labels=None, annotations=None, ready=True, allocatable=None, **spec):
    resources = {"cpu": cpu, "memory": memory, "ephemeral-storage": "100Gi", "pods": "110", **(allocatable or {})}
    labels = {keys.HOSTNAME: name, keys.ARCH: "amd64", **(labels or {})}
    status = {"allocatable": resources, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return msgspec.convert(
        {"metadata": _meta(name, labels=labels, annotations=annotations), "spec": spec, "status": status}, Node
    )


def pod(
    name=None,
    *,
    on="",
    cpu=None,
    memory=None,
    requests=None,
    limits=None,
    labels=None,
    annotations=None,
    namespace="default",
    group=None,
    owner=None,
    owner_kind="ReplicaSet",
    image="app",
    status=None,
    metadata=None,
    **spec,
):
    """`spec` takes fields as Kubernetes spells them, such as `nodeSelector`."""
    name = name or f"pod-{next(_serial)}"
    requests = {**{k: v for k, v in (("cpu", cpu), ("memory", memory)) if v is not None}, **(requests or {})}
    labels = {**({keys.SERVER_GROUP: group} if group else {}), **(labels or {})}
    owners = [{"kind": owner_kind, "name": owner, "uid": f"uid-{owner}", "controller": True}] if owner else []
    meta = _meta(name, namespace=namespace, labels=labels, annotations=annotations, ownerReferences=owners)
    container = {"name": "main", "image": image, "resources": {"requests": requests, "limits": limits or {}}}
    document = {
        "metadata": {**meta, "uid": f"uid-{namespace}-{name}", **(metadata or {})},
        "spec": {"nodeName": on, "schedulerName": "stowage", "containers": [container], **spec},
        "status": {"phase": "Running" if on else "Pending", **(status or {})},
    }
    return msgspec.convert(document, Pod)


def group(name, policy, namespace="default", started=False, **spec):
    document = {"metadata": _meta(name, namespace=namespace), "spec": {"policy": policy, **spec}}
    return msgspec.convert({**document, "status": {"started": started}}, ServerGroup)


def aggregate(name, *hosts, created="2026-01-01T00:00:00Z", **spec):
    document = {"metadata": _meta(name, creationTimestamp=created), "spec": {"hosts": hosts, **spec}}
    return msgspec.convert(document, HostAggregate)


def flavor(name, vcpus=1, ram="1Gi", **spec):
    return msgspec.convert({"metadata": _meta(name), "spec": {"vcpus": vcpus, "ram": ram, **spec}}, Flavor)


def quota(name, namespace="default", aggregate="", **hard):
    document = {"metadata": _meta(name, namespace=namespace), "spec": {"hard": hard, "aggregate": aggregate}}
    return msgspec.convert(document, PlacementQuota)


def image_profile(name, images, **properties):
    document = {"metadata": _meta(name), "spec": {"images": images, "properties": properties}}
    return msgspec.convert(document, ImageProfile)


def budget(name, labels, namespace="default", status=None, **spec):
    """`labels` are those that it selects; None leaves the selector out."""
    selector = None if labels is None else {"matchLabels": labels}
    meta = _meta(name, namespace=namespace, generation=1)
    document = {"metadata": meta, "spec": {"selector": selector, **spec}, "status": status or {}}
    return msgspec.convert(document, PodDisruptionBudget)


def namespace(name, **labels):
    return msgspec.convert({"metadata": _meta(name, labels={keys.NAMESPACE_NAME: name, **labels})}, Namespace)


class Clock:
    def __init__(self, now=1_800_000_000.0):
        self.now = now

    def __call__(self):
        return self.now


def engine(*objects, clock=None, **config):
    """An Engine over those objects. `config` takes the fields of Config."""
    cluster = Cluster(Config(**config), clock or Clock())
    for obj in objects:
        cluster.apply(obj)
    return Engine(cluster)


def feasible(engine, pod):
    """The names of the hosts that pass."""
    return set(engine.decide(pod).feasible_names())


def place(engine, *pods):
    """Places the pods one after another. Returns their nodes, with None for one that fits nowhere."""
    return [engine.place(pod).node for pod in pods]
