"""DedicatedCloudFilter."""

from collections.abc import Iterable, Iterator

import numpy as np

from stowage.api import keys
from stowage.cluster import Aggregate, Cluster, Host, Mask
from stowage.config import Config
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.hosts.metadata import listed, split


class DedicatedCloudFilter(Filter):
    """Keeps other namespaces off dedicated hosts, confined ones on theirs, and strangers off isolated hosts."""

    daemons = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        namespace, named = request.info.namespace, request.aggregate
        system = namespace in self.config.system_namespaces
        if request.info.daemon and system:
            return
        # A DaemonSet's pod has its node already: naming an aggregate opens that one, and closes no other.
        if named and not request.info.daemon:
            yield Check(
                _inside(cluster, (named,)),
                f"the host is not in aggregate {named}",
                lambda host: Detail(f"it is not in aggregate {named}", f"add {host.name} to aggregate {named}"),
            )
        if cluster.aggregates:
            yield from _dedicated(cluster, namespace)
            yield from _confined(cluster, namespace, self.config)
            yield from _isolated(cluster, named)
        if self.config.placement_aggregate_required_for_tenants and not system:
            yield Check(
                cluster.column(("home of", namespace), lambda host: _is_home(host, namespace), np.bool_),
                "the host is not dedicated to the pod's namespace, and every namespace must use its own",
                lambda host: Detail(
                    "placement_aggregate_required_for_tenants is set", f"dedicate an aggregate to {namespace}"
                ),
            )


def listed_tenants(aggregate: Aggregate) -> frozenset[str]:
    """The namespaces in its `filter_tenant_id*` metadata."""
    return split(value for key, value in aggregate.spec.metadata.items() if key.startswith("filter_tenant_id"))


def tenants(aggregate: Aggregate) -> frozenset[str]:
    dedicated = aggregate.spec.dedicated
    return listed_tenants(aggregate).union(dedicated.namespaces if dedicated else ())


def barring(host: Host, namespace: str) -> list[Aggregate]:
    """The aggregates that keep the namespace off the host.

    Each `dedicated` must admit it. Lists that are only in metadata are pooled, as Nova pools them.
    """
    found = [each for each in host.aggregates if each.spec.dedicated and namespace not in tenants(each)]
    if not _is_home(host, namespace):
        found += [each for each in host.aggregates if not each.spec.dedicated and listed_tenants(each)]
    return found


def isolating(host: Host, named: str) -> list[Aggregate]:
    """The isolated aggregates that keep a pod off the host. A pod can name only one, so any of them admits it."""
    isolated = [each for each in host.aggregates if each.spec.isolated]
    return [] if any(each.name == named for each in isolated) else isolated


def confining(aggregates: Iterable[Aggregate], namespace: str, config: Config) -> tuple[str, ...]:
    """The aggregates that the namespace may not leave, if there are any."""
    always = config.limit_tenants_to_placement_aggregate
    return tuple(
        each.name
        for each in aggregates
        if (always or (each.spec.dedicated and each.spec.dedicated.confine)) and namespace in tenants(each)
    )


def _is_home(host: Host, namespace: str) -> bool:
    return any(namespace in tenants(each) for each in host.aggregates)


def _inside(cluster: Cluster, names: tuple[str, ...]) -> Mask:
    return cluster.column(("inside", names), lambda host: any(a.name in names for a in host.aggregates), np.bool_)


def _named(aggregates: Iterable[Aggregate]) -> tuple[str, ...]:
    return tuple(f"aggregate {each.name}" for each in aggregates)


def _dedicated(cluster: Cluster, namespace: str) -> Iterator[Check]:
    # No namespace is called this, so the hosts that bar it are the dedicated ones.
    closed = cluster.column("dedicated", lambda host: bool(barring(host, "*")), np.bool_)
    if not closed.any():
        return

    def detail(host: Host) -> Detail:
        found = barring(host, namespace)
        return Detail(
            f"aggregate {found[0].name} is dedicated to {listed(tenants(found[0])) or 'no namespace'}",
            f"add {namespace} to the namespaces of aggregate {found[0].name}",
            _named(found),
        )

    passes = cluster.column(("admits", namespace), lambda host: not barring(host, namespace), np.bool_)
    yield Check(passes, "the host is dedicated to other namespaces", detail)


def _confined(cluster: Cluster, namespace: str, config: Config) -> Iterator[Check]:
    if homes := confining(cluster.aggregates.values(), namespace, config):
        yield Check(
            _inside(cluster, homes),
            "the pod's namespace is confined to its dedicated hosts",
            lambda host: Detail(
                f"namespace {namespace} is confined to aggregate {listed(homes)}",
                f"add {host.name} to aggregate {min(homes)}",
                _named(cluster.aggregates[name] for name in sorted(homes)),
            ),
        )


def _isolated(cluster: Cluster, named: str) -> Iterator[Check]:
    def detail(host: Host) -> Detail:
        found = isolating(host, named)
        name = found[0].name
        return Detail(f"aggregate {name} is isolated", f"annotate the pod {keys.AGGREGATE}={name}", _named(found))

    passes = cluster.column(("open to", named), lambda host: not isolating(host, named), np.bool_)
    yield Check(passes, "the host is in an isolated aggregate that the pod does not name", detail)
