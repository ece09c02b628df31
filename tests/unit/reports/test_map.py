import pytest

from tests.e2e.harness import EXAMPLES, aggregate, flavor, group, node, pod
from tests.unit.reports.support import fleet, lines, report, stowage

SCENE = [
    node("n2", cpu=4, memory="8Gi"),
    node("n10", cpu=4, memory="8Gi", unschedulable=True),
    node("n1", cpu=4, memory="8Gi"),
    aggregate("dev", hosts=["n1"], availabilityZone="lab", metadata={"cpu_allocation_ratio": "4"}),
    group("db", "anti-affinity"),
    flavor("small", 3, "1Gi"),
    *(pod(f"db-{n}", group="db", nodeName="n1", annotations={"stowage.dev/flavor": "small"}) for n in range(2)),
]


def test_load_is_by_size_against_the_hosts_own_ratio():
    found = report("map", given=SCENE)
    first = found["hosts"][0]
    assert first["cpu"] == {"used": 6000, "allocatable": 4000, "limit": 16000}
    assert (first["zone"], first["aggregates"], first["violated"]) == ("lab", ["dev"], ["default/db"])
    assert first["groups"] == {"default/db": ["db-0", "db-1"]}
    assert [(zone["name"], zone["hosts"]) for zone in found["zones"]] == [("lab", 1), ("nova", 2)]


def test_text_has_a_row_for_each_host_in_natural_order():
    result = stowage("map", given=SCENE)
    assert result.exit_code == 0
    assert lines(result)[0] == "3 hosts in 2 zones, with 2 pods; 1 host cordoned; 1 server group violated."
    assert lines(result)[-3:] == [
        "n1 lab ###..... 6/16 ##...... 2/8Gi 2 dev default/db (2)",
        "n2 nova ........ 0/4 ........ 0/8Gi 0 - -",
        "n10 (cordoned) nova ........ 0/4 ........ 0/8Gi 0 - -",
    ]


@pytest.mark.parametrize(
    ("flags", "hosts"),
    [
        (["--zone=nova"], ["n2", "n10"]),
        (["--aggregate=dev"], ["n1"]),
        (["--group=db"], ["n1"]),
        (["--group=db", "--zone=nova"], []),
    ],
)
def test_filters_narrow_the_hosts(flags, hosts):
    assert [each["name"] for each in report("map", *flags, given=SCENE)["hosts"]] == hosts


def test_an_unknown_zone_is_an_error_that_lists_the_known():
    result = stowage("map", "--zone=moon", given=SCENE)
    assert result.exit_code == 2
    assert "Known: lab, nova" in result.stderr


def test_a_large_cluster_is_summed_up_with_its_troubled_hosts_first():
    text = lines(stowage("map", given=fleet(1000)))
    assert len(text) < 35
    assert text[-11].startswith("node-0001 ")
    assert "(not Ready)" in text[-10]
    assert len(lines(stowage("map", "--all", given=fleet(1000)))) > 1000


def test_unplaced_pods_are_left_out_unless_simulated():
    plain = report("map", "-f", EXAMPLES / "quickstart")
    assert plain["groups"][0]["placed"] == 0
    assert "--simulate" in plain["notes"][0]
    assert report("map", "--simulate", "-f", EXAMPLES / "quickstart")["groups"][0]["placed"] == 2


def test_a_page_that_cannot_be_written_is_an_error(tmp_path):
    result = stowage("map", "--html", tmp_path / "missing" / "map.html", given=SCENE)
    assert result.exit_code == 2
    assert "cannot write" in result.stderr
