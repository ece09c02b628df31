import pytest

from stowage.config import PciAlias
from tests.builders import aggregate, engine, node, place, pod


def weights(scheduler, name):
    ranking = scheduler.decide(pod()).ranking
    names = (scheduler.cluster.hosts.names[row] for row in ranking.rows)
    return [score for _, score in sorted(zip(names, ranking.weights[name].tolist(), strict=True))]


def fleet(*objects, **config):
    def host(name, cpu, memory, disk, gpus):
        return node(name, cpu, memory, allocatable={"ephemeral-storage": disk, "nvidia.com/gpu": gpus})

    return engine(
        host("a", "8", "10Gi", "100Gi", "0"),
        host("b", "4", "10Gi", "50Gi", "2"),
        host("c", "2", "10Gi", "25Gi", "8"),
        pod(on="a", memory="1Gi"),
        pod(on="b", memory="1Gi", cpu="2"),
        pod(on="b", memory="3584Mi", status={"phase": "Pending"}),
        pod(on="c", memory="1Gi"),
        pod(on="c", status={"phase": "Failed", "reason": "OutOfcpu"}),
        *objects,
        pci_aliases={"gpu": PciAlias("nvidia.com/gpu")},
        **config,
    )


def test_by_default_only_memory_counts():
    assert list(fleet().decide(pod()).ranking.weights) == ["RAMWeigher"]


@pytest.mark.parametrize(
    ("name", "config", "expected"),
    [
        ("RAMWeigher", {}, [1, 5.5 / 9, 1]),
        ("RAMWeigher", {"ram_weight_multiplier": -2, "ram_allocation_ratio": 4}, [-2, -11 / 9, -2]),
        ("CPUWeigher", {"cpu_weight_multiplier": 1, "cpu_allocation_ratio": 2}, [1, 6 / 16, 4 / 16]),
        ("DiskWeigher", {"disk_weight_multiplier": 1}, [1, 0.5, 0.25]),
        ("NumInstancesWeigher", {"num_instances_weight_multiplier": 1}, [0, 1, 0]),
        ("IoOpsWeigher", {"io_ops_weight_multiplier": -1}, [0, -1, 0]),
        ("PCIWeigher", {"pci_weight_multiplier": 1}, [1, 0.75, 0]),
        ("BuildFailureWeigher", {"build_failure_weight_multiplier": 1e6}, [0, 0, -1e6]),
    ],
)
def test_scores(name, config, expected):
    assert weights(fleet(**config), name) == pytest.approx(expected)


@pytest.mark.parametrize(("values", "expected"), [(["3"], 3), (["3", "-1"], -1), (["3", "1,2"], 0), (["inf"], 0)])
def test_an_aggregates_multiplier_applies_to_its_hosts_alone(values, expected):
    aggregates = (aggregate(f"g{n}", "a", metadata={"disk_weight_multiplier": each}) for n, each in enumerate(values))
    assert weights(fleet(*aggregates), "DiskWeigher") == [expected, 0, 0]


def test_a_start_clears_a_hosts_build_failures():
    scheduler = fleet(build_failure_weight_multiplier=1)
    scheduler.cluster.clock.now += 1
    scheduler.cluster.apply(pod(on="c"))
    assert weights(scheduler, "BuildFailureWeigher") == [0, 0, 0]


@pytest.mark.parametrize(("multiplier", "expected"), [(1, [2, 2, 2]), (-1, [0, 0, 6])])
def test_pods_that_request_nothing_still_spread_or_pack(multiplier, expected):
    nodes = place(engine(*map(node, "abc"), ram_weight_multiplier=multiplier), *(pod() for _ in range(6)))
    assert sorted(map(nodes.count, "abc")) == expected
