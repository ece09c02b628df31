"""`stowage import openstack`: the client's other formats, and what a shared cloud has besides its three kinds."""

import csv
import io
import json

import pytest
import yaml

from tests.unit.inputs.support import stowage

SPECS = {"note": 'a "b", c\\d', "ssd": "true"}
LISTED = {"ID": "1", "Name": "gold", "RAM": 2048, "Disk": 20, "Ephemeral": 5, "VCPUs": 2, "Is Public": False}
LISTED |= {"Swap": "", "Properties": SPECS}
SHOWN = {"OS-FLV-EXT-DATA:ephemeral": 5, "access_project_ids": [], "description": None, "disk": 20, "id": "1"}
SHOWN |= {"name": "gold", "os-flavor-access:is_public": False, "properties": SPECS, "ram": 2048, "vcpus": 2}
RACK = {"ID": 1, "Name": "rack", "Availability Zone": None, "Properties": {}, "Hosts": ["c1", "c2.cloud"]}
PROJECTS = ("--project", "p1=bank", "--project", "p2=shop")


def as_csv(*rows, quoting=csv.QUOTE_NONNUMERIC):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, escapechar="\\").writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def as_shell(shown):
    def escaped(value):
        return str(value).replace('"', '\\"')

    return "".join(f'{key.lower().replace(":", "_").replace("-", "_")}="{escaped(v)}"\n' for key, v in shown.items())


@pytest.fixture
def run(tmp_path):
    def run(files, *flags):
        for name, content in files.items():
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        result = stowage("import", "openstack", tmp_path, *flags)
        found = list(yaml.safe_load_all(result.stdout))
        result.specs = {each["metadata"].get("namespace", each["metadata"]["name"]): each["spec"] for each in found}
        return result

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", yaml.safe_dump([LISTED])),
        ("a.yaml", yaml.safe_dump(SHOWN)),
        ("a.csv", as_csv(LISTED)),
        ("a.txt", as_csv(LISTED, quoting=csv.QUOTE_NONE)),
        ("a.csv", as_csv(LISTED | {"Name": "other", "ID": "2"}) + as_csv(LISTED, quoting=csv.QUOTE_MINIMAL)),
        ("a.sh", as_shell(SHOWN | {"name": "other", "id": "2"}) + as_shell(SHOWN)),
    ],
    ids=["yaml list", "yaml show", "csv", "csv unquoted", "csv joined", "shell joined"],
)
def test_each_format_gives_the_same_private_flavor(run, name, text):
    expected = {"vcpus": 2, "ram": "2Gi", "disk": "25Gi", "extraSpecs": SPECS, "namespaces": []}
    assert run({name: text}).specs["gold"] == expected


@pytest.mark.parametrize(
    "text",
    [
        " ".join(map(str, LISTED.values())),
        "\n".join(map(str, SHOWN.values())),
        yaml.safe_dump(SHOWN) * 2,
        as_csv(LISTED) + '"2","short"\n',
        as_shell(SHOWN)[:-3],
        as_shell({"hosts": [], "id": 1, "name": "rack"}) + as_shell(SHOWN),
    ],
    ids=["value list", "value show", "yaml joined", "csv cut", "shell cut", "shell mixed"],
)
def test_output_that_cannot_be_read_whole_says_which_format_to_use(text):
    result = stowage("import", "openstack", "-", stdin=text)
    assert (result.exit_code, result.stdout, "`-f json`" in result.stderr) == (2, "", True)


def test_a_file_in_a_folder_that_is_not_read_is_named(run):
    assert "b.txt: it is not read" in run({"a.json": [LISTED], "b.txt": "2 tiny 512 1 0 1 True"}).stderr


def test_a_harmless_key_is_one_note_however_many_flavors_have_it(run):
    flavors = [LISTED | {"ID": n, "Name": f"f{n}", "Is Public": True, "Ephemeral": 0} for n in range(9)]
    for each in flavors:
        each["Properties"] = {"quota:cpu_shares": "1", "site:tier": "a"}
    flavors[4]["Properties"]["pci_passthrough:alias"] = "card:1"
    lines = run({"a.json": flavors}).stderr.splitlines()
    assert [line.split()[0] for line in lines] == ["note:", "note:", "warning:", "Imported"]
    assert "and 6 more" in lines[0] and '"f4"' in lines[2]


@pytest.mark.parametrize(
    "access",
    [
        SHOWN | {"access_project_ids": ["p1", "p9"]},
        SHOWN | {"access_project_ids": "p1, p9"},
        {"flavor_access": [{"flavor_id": "1", "tenant_id": each} for each in ("p1", "p9")]},
    ],
    ids=["show", "old show", "REST API"],
)
def test_a_private_flavor_is_open_to_its_projects_namespaces_alone(run, access):
    result = run({"a.json": access, "b.json": [LISTED]}, *PROJECTS)
    assert result.specs["gold"]["namespaces"] == ["bank"]
    assert "--project p9=NAMESPACE" in result.stderr


LIMITS = {"cores": 80, "instances": -1, "ram": 262144}
NOVA_CONF = "[DEFAULT]\nquota_instances = 7\nmost = 16\n[quota]\ncores = $most\n"


@pytest.mark.parametrize(
    "quota",
    [
        {"q.json": [{"Project ID": "p1", "Cores": 80, "Instances": -1, "Ram": 262144}]},
        {"q.json": {"project": "p1", "project_name": "Bank", **LIMITS}},
        {"quota-p1.json": [{"Resource": name, "Limit": limit} for name, limit in LIMITS.items()]},
        {"q.json": {"quota_set": {"id": "p1", **{name: {"limit": n, "in_use": 1} for name, n in LIMITS.items()}}}},
    ],
    ids=["list", "old show", "show", "REST API"],
)
def test_a_project_has_its_own_quota_or_else_the_default(run, quota):
    assert run({**quota, "nova.conf": NOVA_CONF}, *PROJECTS).specs == {
        "bank": {"hard": {"vcpus": 80, "ram": "256Gi"}},
        "shop": {"hard": {"instances": 7, "vcpus": 16, "ram": "50Gi"}},
    }


def test_projects_of_one_namespace_add_up_and_one_with_none_is_left_out(run):
    quotas = [{"Project ID": name, "Cores": 8, "Instances": 0} for name in ("p1", "p2", "p3")]
    result = run({"q.json": quotas}, "--project", "p1=bank", "--project", "p2=bank")
    assert (result.exit_code, result.specs) == (1, {"bank": {"hard": {"instances": 0, "vcpus": 16}}})
    assert "--project p3=NAMESPACE" in result.stderr


def test_a_cloud_that_enforces_no_quota_gets_none(run):
    assert run({"nova.conf": NOVA_CONF + "driver = nova.quota.NoopQuotaDriver\n"}, *PROJECTS).specs == {}


def test_hosts_with_the_same_traits_share_an_aggregate(run):
    root, child = (f"{n}" * 8 + "-0000-0000-0000-" + "0" * 12 for n in (1, 2))
    providers = [
        {"uuid": uuid, "name": name, "generation": 1, "root_provider_uuid": root}
        for uuid, name in ((root, "c1.cloud"), (child, "c1.cloud_pci_0"))
    ]
    gold, avx = {"name": "CUSTOM_GOLD"}, {"name": "HW_CPU_X86_AVX2"}
    files = {"providers.json": providers, f"{root}.json": [avx], f"traits-{child}.csv": as_csv(gold)}
    files |= {"traits-c2.cloud.json": [gold, avx, {"name": "COMPUTE_STATUS_DISABLED"}], "traits.json": [avx]}
    result = run(files, "--strip-host-suffix", "cloud")
    assert list(result.specs.values()) == [
        {"hosts": ["c1", "c2"], "inventory": {"traits": [gold["name"], avx["name"]]}}
    ]
    assert "cordon c2" in result.stderr and "does not say whose they are" in result.stderr


@pytest.mark.parametrize(
    ("flags", "hosts", "warning"),
    [
        ((), ["c1", "c2.cloud"], "no node matches 2 hosts: c1, c2.cloud. --host-suffix .corp would make c1 c1.corp"),
        (("--host-suffix", ".corp", "--strip-host-suffix", ".cloud"), ["c1.corp", "c2.corp"], ""),
        (("--host-suffix", "corp", "--host-map", "MAP"), ["c1.corp", "spare"], "no node matches 1 host: spare."),
    ],
    ids=["as they are", "suffixes", "file"],
)
def test_hosts_take_their_nodes_names(run, tmp_path, flags, hosts, warning):
    nodes = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"c{n}.corp"}} for n in (1, 2)]
    files = {"a.json": [RACK], "nodes.json": {"kind": "List", "items": nodes}, ".map": "# Nova's\r\nC2.cloud, spare\n"}
    result = run(files, *(tmp_path / ".map" if each == "MAP" else each for each in flags))
    assert result.specs["rack"] == {"hosts": hosts}
    assert warning in result.stderr and ("warning" in result.stderr) == bool(warning)
