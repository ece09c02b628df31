import pytest

from stowage.api import keys
from stowage.api.claim import read_claim
from stowage.cluster import Usage
from tests.builders import engine, flavor, node, pod

# As the first release writes it. It must open whole in every later one: add samples, and never edit this.
VERSION_1 = (
    '{"version":1,"uid":"uid-default-vm","node":"a","size":{"cpuMillis":4000,"memoryBytes":8589934592,"diskBytes":1024},'
    '"flavor":"gone","cells":[{"cell":1,"cpuMillis":4000,"memoryBytes":8589934592,"dedicatedCpus":4,'
    '"pageSizeBytes":2097152}],"disks":[0,2],"vgpus":[{"gpu":1,"count":2}],"devices":{"nvidia.com/gpu":1},'
    '"holds":[{"group":"db","until":1800000120.5,"slots":[{"node":"b","uid":"other"},{"node":"c"}]}]}'
)


def claimed(text, name="vm", **more):
    return pod(name, on="a", annotations={keys.CLAIM: text, keys.FLAVOR: "small"}, **more)


def used_cpu(*objects):
    return engine(node("a"), flavor("small", vcpus=2), *objects).cluster.used(Usage.SIZE_CPU).sum()


def test_a_version_1_claim_opens_whole():
    assert read_claim(claimed(VERSION_1)).encode() == VERSION_1
    assert used_cpu(claimed(VERSION_1)) == 4000


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "[]",
        "[" * 100_000,
        VERSION_1.replace('"version":1', '"version":99'),
        VERSION_1.replace("4000", "-4000"),
    ],
    ids=["empty", "cut short", "a list", "deep", "a later version", "negative"],
)
def test_a_malformed_claim_falls_back_to_the_spec(text):
    assert used_cpu(claimed(text)) == 2000


def test_a_claim_copied_from_another_pod_is_ignored():
    assert used_cpu(claimed(VERSION_1, name="copy")) == 2000


def test_a_claim_cannot_make_a_pod_smaller_than_its_requests():
    assert used_cpu(claimed(VERSION_1, cpu="6")) == 6000
