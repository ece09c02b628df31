"""Which namespaces and pods a host's aggregates are for."""

from collections.abc import Iterable

from stowage.cluster import Aggregate, Host
from stowage.config import Config, Option, readers
from stowage.inventory.metadata import split

SYSTEM_NAMESPACES = Option("system_namespaces", readers.WORDS, ("kube-system",), "Whose DaemonSets may use any host")
ALWAYS_CONFINE = Option("limit_tenants_to_placement_aggregate", readers.BOOLEAN, False, "Every dedication confines")


def listed_tenants(aggregate: Aggregate) -> frozenset[str]:
    """The namespaces in its `filter_tenant_id*` metadata."""
    return split(value for key, value in aggregate.spec.metadata.items() if key.startswith("filter_tenant_id"))


def tenants(aggregate: Aggregate) -> frozenset[str]:
    dedicated = aggregate.spec.dedicated
    return listed_tenants(aggregate).union(dedicated.namespaces if dedicated else ())


def dedicated_to_others(host: Host, namespace: str) -> list[Aggregate]:
    """The aggregates that keep the namespace off the host.

    Each `dedicated` must admit it. Lists that are only in metadata are pooled, as Nova pools them.
    """
    found = [each for each in host.aggregates if each.spec.dedicated and namespace not in tenants(each)]
    if not is_dedicated_to(host, namespace):
        found += [each for each in host.aggregates if not each.spec.dedicated and listed_tenants(each)]
    return found


def isolated_from(host: Host, named: str) -> list[Aggregate]:
    """The isolated aggregates that keep a pod off the host. A pod can name only one, so any of them admits it."""
    isolated = [each for each in host.aggregates if each.spec.isolated]
    return [] if any(each.name == named for each in isolated) else isolated


def confined_to(aggregates: Iterable[Aggregate], namespace: str, config: Config) -> tuple[str, ...]:
    """The aggregates that the namespace may not leave, if there are any."""
    always = config[ALWAYS_CONFINE]
    return tuple(
        each.name
        for each in aggregates
        if (always or (each.spec.dedicated and each.spec.dedicated.confine)) and namespace in tenants(each)
    )


def is_dedicated_to(host: Host, namespace: str) -> bool:
    return any(namespace in tenants(each) for each in host.aggregates)
