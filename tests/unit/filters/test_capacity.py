import pytest

from tests.builders import aggregate, engine, feasible, flavor, node, place, pod
from tests.unit.filters.helpers import asking, refusal


def how_many_fit(scheduler, make):
    count = 0
    while scheduler.place(make()).node:
        count += 1
    return count


def test_a_cpu_ratio_of_16_fits_32_two_cpu_pods_on_four_cpus():
    scheduler = engine(node("a", cpu="4"), flavor("two", 2, "64Mi"), cpu_allocation_ratio=16)
    assert how_many_fit(scheduler, lambda: asking(flavor="two", cpu="10m")) == 32


def test_no_ratio_lets_one_pod_exceed_its_host():
    scheduler = engine(node("a", cpu="4"), flavor("eight", 8), cpu_allocation_ratio=16)
    message, detail = refusal(scheduler, asking(flavor="eight"), "a")
    assert message == "AggregateCoreFilter: the pod needs more CPU than the whole host has"
    assert detail.text == "needs 8 CPU, and its allocatable cpu is 4 CPU"


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [([], 4), (["1.5"], 3), (["3"], 6), (["3", "1.5"], 3), (["3", "lots"], 4), (["nan"], 4), (["0.5"], 1), (["0"], 0)],
)
def test_the_smallest_aggregate_ratio_replaces_the_configured_one(ratios, expected):
    aggregates = [aggregate(f"g{n}", "a", metadata={"ram_allocation_ratio": each}) for n, each in enumerate(ratios)]
    scheduler = engine(node("a", memory="8Gi"), flavor("f", 1, "4Gi"), *aggregates, ram_allocation_ratio=2)
    assert how_many_fit(scheduler, lambda: asking(flavor="f")) == expected


def test_a_ratio_is_applied_as_written_in_decimal():
    scheduler = engine(node("a", cpu="100m"), cpu_allocation_ratio=0.29)
    assert place(scheduler, pod(cpu="29m"), pod(cpu="1m")) == ["a", None]


def test_disk_is_counted_from_the_flavor():
    scheduler = engine(node("a"), flavor("f", disk="40Gi"))
    assert how_many_fit(scheduler, lambda: asking(flavor="f")) == 2


@pytest.mark.parametrize(
    ("configured", "values", "expected"),
    [
        ("requests", [], 40),
        ("limits", [], 8),
        ("requests", ["limits"], 8),
        ("limits", ["requests"], 40),
        ("requests", ["requests", "limits"], 8),
    ],
)
def test_limits_count_where_size_from_says_so(configured, values, expected):
    aggregates = [aggregate(f"g{n}", "a", metadata={"size_from": each}) for n, each in enumerate(values)]
    scheduler = engine(node("a", cpu="4"), *aggregates, size_from=configured, cpu_allocation_ratio=4)
    assert how_many_fit(scheduler, lambda: pod(cpu="100m", limits={"cpu": "2"})) == expected


def test_other_schedulers_pods_use_room_too():
    other = pod(on="a", cpu="3", schedulerName="default-scheduler")
    assert feasible(engine(node("a"), node("b"), other, cpu_allocation_ratio=0.5), pod(cpu="2")) == {"b"}


def test_a_refusal_gives_the_numbers_the_pods_in_the_way_and_the_fix():
    residents = pod("big", on="a", memory="5Gi"), pod("small", on="a", memory="1Gi")
    scheduler = engine(node("a", memory="8Gi"), flavor("f", 1, "4Gi"), *residents)
    message, detail = refusal(scheduler, asking(flavor="f"), "a")
    assert message == "AggregateRamFilter: not enough free memory"
    assert detail.text == "needs 4Gi, 2Gi free: 6Gi used of 8Gi x 1"
    assert detail.fix == "free 2Gi, or raise ram_allocation_ratio to 1.25"
    assert detail.blockers == ("pod default/big",)


def test_a_higher_ratio_is_not_suggested_where_requests_fill_the_node():
    scheduler = engine(node("a", memory="8Gi"), pod(on="a", memory="6Gi"))
    assert refusal(scheduler, pod(memory="4Gi"), "a")[1].fix == "free 2Gi"
