"""What a namespace may have: its quotas, and the Flavors that are open to it."""

from collections import Counter
from collections.abc import Iterator

from chaos.checker.sizes import size_of
from chaos.checker.state import Object, State, annotation, name_of, namespace_of, thousandths

_RESOURCES = {"instances": "pods", "vcpus": "cpu", "ram": "memory"}


def quotas_of(state: State, pod: Object) -> list[Object]:
    return [each for each in state.all("PlacementQuota") if namespace_of(each) == namespace_of(pod)]


def beyond_tenancy(state: State, pod: Object, node: Object, neighbours: list[Object]) -> Iterator[str]:
    """`neighbours` are the placed pods of its namespace."""
    flavor = state.get("Flavor", annotation(pod, "stowage.dev/flavor"))
    if flavor and namespace_of(pod) not in flavor["spec"].get("namespaces", [namespace_of(pod)]):
        yield f"flavor {name_of(flavor)} is closed to its namespace"
    for quota in quotas_of(state, pod):
        aggregate = state.get("HostAggregate", quota["spec"].get("aggregate", ""))
        hosts = aggregate["spec"]["hosts"] if aggregate else None
        if hosts is None or name_of(node) in hosts:
            asked, used = size_of(state, pod), Counter[str]()
            for other in neighbours:
                if hosts is None or other["spec"]["nodeName"] in hosts:
                    used.update(size_of(state, other))
            for key, limit in quota["spec"]["hard"].items():
                if (amount := asked[_RESOURCES[key]]) and used[_RESOURCES[key]] + amount > thousandths(limit):
                    yield f"it passes the {limit} {key} of quota {name_of(quota)}"
