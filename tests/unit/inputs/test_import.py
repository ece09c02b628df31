"""`stowage import openstack`. The files under openstack/ have the shapes that the client's releases print."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stowage.api.selectors import is_subdomain
from stowage_cli.openstack.importer import Imported, import_openstack
from stowage_cli.openstack.names import distinct_names, object_name
from tests.unit.inputs.support import OPENSTACK, save, stowage

FLAVOR = {"ID": "1", "Name": "small", "RAM": 2048, "Disk": 20, "VCPUs": 2, "Is Public": True, "Properties": {}}
PUBLIC = {"os-flavor-access:is_public": True}


@pytest.fixture(scope="module")
def cloud() -> Imported:
    return import_openstack([str(OPENSTACK)], projects={"8e2f1c7d": "bank"})


@pytest.fixture
def imported(tmp_path: Path):
    return lambda output: import_openstack([str(save(tmp_path, json.dumps(output)))])


def spec(result: Imported, name: str) -> dict[str, Any]:
    [found] = (each for each in result.resources if each["metadata"]["name"] == name)
    return found["spec"]


def test_an_aggregate_keeps_its_hosts_zone_and_metadata(cloud: Imported) -> None:
    assert spec(cloud, "gd01") == {
        "hosts": ["compute01", "compute02"],
        "availabilityZone": "gd01",
        "metadata": {"ssd": "true", "cpu_allocation_ratio": "4.0"},
    }


def test_what_an_aggregate_names_is_renamed_with_it(cloud: Imported) -> None:
    assert spec(cloud, "bank-hosts") == {
        "hosts": ["compute-03.example.com"],
        "availabilityZone": "Zurich-1",
        "metadata": {"filter_tenant_id": "bank,b41d09aa", "instance_type": "m1-large-5b08b7"},
    }


def test_list_and_show_of_one_object_become_one_resource(cloud: Imported) -> None:
    assert spec(cloud, "gpu") == {"hosts": ["gpu01"], "metadata": {"gpu": "true"}}
    groups = [
        (each["metadata"].get("namespace"), each["spec"])
        for each in cloud.resources
        if each["metadata"]["name"] == "db"
    ]
    assert groups == [("bank", {"policy": "anti-affinity", "maxPerDomain": 3}), (None, {"policy": "soft-affinity"})]


def test_a_flavors_sizes_get_their_units_and_its_disks_add_up(cloud: Imported) -> None:
    assert spec(cloud, "m1.tiny") == {"vcpus": 1, "ram": "512Mi", "disk": "1Gi"}
    assert spec(cloud, "m1-large") == {"vcpus": 4, "ram": "8Gi"}
    assert spec(cloud, "m1-large-5b08b7")["disk"] == f"{100 * 1024 + 512}Mi"


@pytest.mark.parametrize(
    "words",
    [
        "Give --project b41d09aa=NAMESPACE",
        'ram_allocation_ratio is "lots"',
        "it is private",
        'no filter reads "quota:disk_read_iops_sec"',
        "its members (2) are servers",
        'flavor "M1 Large": is named m1-large-5b08b7',
    ],
)
def test_what_does_not_carry_over_is_reported(cloud: Imported, words: str) -> None:
    assert any(words in warning for warning in cloud.warnings + cloud.notes)


@pytest.mark.parametrize(
    "properties",
    [
        {"a": "it's, fine", "b": "", "c": "s== x=1"},
        "a='it's, fine', b=, c='s== x=1'",
        "{u'a': u\"it's, fine\", u'b': u'', u'c': u's== x=1'}",
    ],
)
def test_properties_are_read_in_each_form(imported, properties: Any) -> None:
    result = imported([FLAVOR | {"Properties": properties}])
    assert spec(result, "small")["extraSpecs"] == {"a": "it's, fine", "b": "", "c": "s== x=1"}


@pytest.mark.parametrize(
    "output",
    [
        [{"Field": key.lower(), "Value": value} for key, value in FLAVOR.items()],
        {
            "flavors": [
                {"id": "1", "name": "small", "ram": 2048, "disk": 20, "vcpus": 2, "swap": "", "extra_specs": {}}
                | PUBLIC
            ]
        },
    ],
    ids=["rows of a table", "REST API"],
)
def test_other_wrappings_give_the_same_resource(imported, output: Any) -> None:
    assert imported(output) == imported([FLAVOR])


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"ID": 1, "Name": "a", "Availability Zone": "a"}, "lacks its hosts and properties"),
        ({"ID": "1", "Name": "a", "RAM": 512, "VCPUs": 1}, "lacks its extra specs"),
        ({"ID": "1", "Name": "a", "Policy": "anti-affinity"}, "lacks its rules"),
    ],
)
def test_output_that_omits_something_says_which_command_has_it(imported, record: dict, words: str) -> None:
    [warning] = imported([record]).warnings
    assert words in warning and "`openstack " in warning


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (FLAVOR | {"Name": "a", "RAM": "lots"}, "ram should be a whole number"),
        (FLAVOR | {"Name": "a", "Properties": {"cores": ">=4"}}, "needs a space"),
        (FLAVOR | {"Name": "a", "Properties": {"resources:CUSTOM_BAREMETAL": "1"}}, "is not supported"),
        ({"ID": "1", "Name": "a", "Policies": "spread"}, "four policies"),
        ({"ID": "1", "Name": "vm", "Status": "ACTIVE", "Availability Zone": "nova"}, "no aggregate, flavor or server"),
    ],
)
def test_an_object_that_cannot_be_imported_stops_no_other(record: dict, words: str) -> None:
    result = stowage("import", "openstack", "-", stdin=json.dumps([record, FLAVOR]))

    assert result.exit_code == 1
    assert [each["metadata"]["name"] for each in yaml.safe_load_all(result.stdout)] == ["small"]
    assert words in result.stderr
    assert result.stderr.endswith("Imported 1 Flavor; left out 1.\n")


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_the_output_passes_validate(output: str) -> None:
    result = stowage("import", "openstack", OPENSTACK, "-n", "shop", "-o", output)
    checked = stowage("validate", "--strict", "-f", "-", stdin=result.stdout)

    assert (result.exit_code, checked.exit_code) == (0, 0)
    assert "Checked 12 objects" in checked.stdout


def test_an_empty_list_is_no_error_and_a_failed_export_is() -> None:
    assert stowage("import", "openstack", "-", stdin="[]\n").exit_code == 0
    assert stowage("import", "openstack", "-", stdin="").exit_code == 2


def test_a_table_is_refused_with_the_flag_that_was_forgotten() -> None:
    result = stowage("import", "openstack", "-", stdin="+----+-------+\n| ID | Name  |\n+----+-------+\n")
    assert (result.exit_code, "-f json" in result.stderr) == (2, True)


SHORT = st.text("aA_.- éß数", max_size=4)
NAMES = SHORT | SHORT.map(lambda end: "a" * 61 + end)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(NAMES, st.sampled_from("12")), unique=True))
def test_any_names_become_valid_and_distinct_in_any_order(originals: list[tuple[str, str]]) -> None:
    names = distinct_names(originals, object_name, 63, "group")

    assert len(set(names.values())) == len(originals)
    assert all(is_subdomain(name) and len(name) <= 63 for name in names.values())
    assert names == distinct_names(reversed(originals), object_name, 63, "group")
