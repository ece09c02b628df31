"""The operator's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.violated_groups = Gauge(
            "stowage_violated_groups", "ServerGroups whose placed members break a hard policy.", registry=registry
        )
        self.violated_aggregates = Gauge(
            "stowage_violated_aggregates", "HostAggregates with an intruder or a stray tenant pod.", registry=registry
        )
        self.conflicted_aggregates = Gauge(
            "stowage_conflicted_aggregates", "HostAggregates that lose a zone, label or taint.", registry=registry
        )
        self.leader = Gauge(
            "stowage_operator_leader", "1 while this replica is the one that writes.", registry=registry
        )
        self.queue_length = Gauge(
            "stowage_operator_queue_length", "Nodes and resources that wait to be reconciled.", registry=registry
        )
        self.writes = Counter(
            "stowage_operator_writes", "Writes, not counting the Lease.", ["kind", "result"], registry=registry
        )
        self.watch_age = Gauge(
            "stowage_watch_age_seconds", "Time since the API server was last heard.", ["kind"], registry=registry
        )
