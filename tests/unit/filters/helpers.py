"""Short ways to ask for things, and to read a refusal."""

import json

import msgspec

from stowage.api import keys
from stowage.filters.blockers import title_of
from tests.builders import node, pod


def asking(specs=None, *, image=None, flavor=None, annotations=None, **fields):
    """A pod with those extra specs and image properties, and that Flavor."""
    asked = {
        keys.EXTRA_SPECS: specs and json.dumps(specs),
        keys.IMAGE_PROPERTIES: image and json.dumps(image),
        keys.FLAVOR: flavor,
    }
    return pod(annotations={key: text for key, text in asked.items() if text} | (annotations or {}), **fields)


def stocked(name, inventory, **fields):
    return node(name, annotations={keys.INVENTORY: json.dumps(inventory)}, **fields)


def refusal(engine, pod, host):
    """The message that kube-scheduler gets, and the Detail that `explain` shows."""
    host = engine.cluster.hosts.get(host)
    step = engine.decide(pod).verdict.refusal(host.row)
    assert step, f"{host.name} passes"
    detail = step.explain(host)
    return step.message, detail._replace(blockers=tuple(map(title_of, detail.blockers)))


def pending_reason(engine, pod):
    placement = engine.place(pod)
    assert placement.node is None
    return placement.reason


def bound(pod, placement):
    """The pod as the API server shows it after its Binding."""
    annotations = {**pod.metadata.annotations, keys.CLAIM: placement.claim.encode()}
    metadata = msgspec.structs.replace(pod.metadata, annotations=annotations)
    return msgspec.structs.replace(
        pod, metadata=metadata, spec=msgspec.structs.replace(pod.spec, node_name=placement.node)
    )
