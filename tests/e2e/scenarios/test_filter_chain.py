"""Nova's filters and the RAM weigher, on the manifests of examples/f*."""

from collections import Counter

import pytest

from tests.e2e.harness import EXAMPLES, Cluster, read_manifests, wait_until_equal


def configured(config: object) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("stowage_config", [config], ids=["configured"])


def test_f1_the_host_with_the_most_free_memory_wins(stowage: Cluster):
    stowage.play("f1-most-free-memory")

    assert stowage.wait_placed("web") == "compute02"


def test_f2_after_a_rejection_the_replacement_goes_to_the_next_best_host(stowage: Cluster):
    stowage.play("f2-retry")

    def started() -> list[str]:
        return [each["spec"]["nodeName"] for each in stowage.api.items("Pod", fields="status.phase=Running")]

    wait_until_equal(started, ["compute02"])
    assert [each["spec"]["nodeName"] for each in stowage.api.items("Pod", fields="status.phase=Failed")] == [
        "compute01"
    ]


def test_f3_an_image_for_another_architecture_waits_and_says_so(stowage: Cluster):
    stowage.play("f3-image-architecture")

    assert "x86_64" in stowage.wait_pending("billing", "ImagePropertiesFilter")


def test_f4_a_flavor_for_x86_64_runs_only_on_amd64(stowage: Cluster):
    stowage.play("f4-flavor-architecture")

    assert set(stowage.wait_settled(placed=4).values()) == {"intel01", "intel02"}


def test_f6_an_aggregates_ram_ratio_holds_only_for_its_hosts(stowage: Cluster):
    stowage.play("f6-ram-overcommit")

    placed = stowage.wait_settled(placed=5, pending=1, reason="RamFilter")

    assert Counter(placed.values()) == {"compute01": 3, "compute02": 2, None: 1}


def test_f7_six_vcpus_need_both_cells(stowage: Cluster):
    stowage.play("f7-numa")

    placed = stowage.wait_settled(placed=1, pending=2, reason="NUMATopologyFilter")

    assert placed["two-cells"]


@configured({"numa_default_nodes": 0})
def test_f7_with_no_default_cell_count_a_pod_with_no_numa_spec_fits(stowage: Cluster):
    folder = stowage.given_example("f7-numa")
    one_cell, *others = read_manifests(folder / "2-pods.yaml")
    stowage.create(one_cell)
    stowage.wait_pending("one-cell", "NUMATopologyFilter")

    stowage.create(*others)

    assert stowage.wait_settled(placed=2, pending=1)["one-cell"] is None


@configured(EXAMPLES / "f5-cpu-overcommit/config.yaml")
def test_f5_at_ratio_16_thirty_two_pods_fit_but_none_larger_than_the_host(stowage: Cluster):
    folder = stowage.play("f5-cpu-overcommit")
    stowage.wait_pending("large", "CoreFilter")

    stowage.create(*read_manifests(folder / "3-small-pods.yaml"))

    assert stowage.wait_settled(placed=32, pending=2, reason="CoreFilter")["large"] is None


@configured(EXAMPLES / "f8-nova-conf/nova.conf")
def test_f8_the_ratios_of_a_nova_conf_hold_though_it_lists_no_capacity_filter(stowage: Cluster):
    stowage.play("f8-nova-conf")

    cpu_bound = stowage.wait_settled(placed=4, pending=1, reason="CoreFilter", labels="app=cpu")
    ram_bound = stowage.wait_settled(placed=3, pending=1, reason="RamFilter", labels="app=ram")

    assert set(cpu_bound.values()) == {"few-cpus", None}
    assert set(ram_bound.values()) == {"little-ram", None}


@pytest.mark.parametrize(
    ("stowage_config", "first", "second"),
    [
        (EXAMPLES / "f8-nova-conf/nova.conf", "ImagePropertiesFilter", "RetryFilter"),
        (None, "RetryFilter", "ImagePropertiesFilter"),
    ],
    ids=["nova.conf", "defaults"],
)
def test_f8_filters_run_in_the_configured_order(stowage: Cluster, first: str, second: str):
    folder = stowage.given_example("f8-nova-conf")

    stowage.create(read_manifests(folder / "2-pods.yaml")[-1])

    assert second not in stowage.wait_pending("billing", first)
