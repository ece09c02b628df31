import pytest

from stowage.api import keys
from stowage.inventory.cpu_flags import NFD
from tests.builders import aggregate, engine, feasible, node
from tests.unit.filters.helpers import asking, refusal, stocked


def labelled(*names):
    return engine(node("a", labels={NFD + name: "true" for name in names}))


def verdicts(scheduler, trait):
    """Whether a pod that requires the trait passes, and one that forbids it."""
    return [bool(feasible(scheduler, asking({f"trait:{trait}": how}))) for how in ("required", "forbidden")]


@pytest.mark.parametrize(
    ("label", "trait"),
    [
        ("cpu-cpuid.SVM", "HW_CPU_X86_AMD_SVM"),
        ("cpu-cpuid.VMX", "HW_CPU_X86_INTEL_VMX"),
        ("cpu-cpuid.VAES", "HW_CPU_X86_AVX512VAES"),
        ("cpu-cpuid.ADX", "HW_CPU_X86_SSE2"),
        ("cpu-cpuid.AVX", "HW_CPU_X86_SSE42"),
        ("cpu-cpuid.X86_64_V3", "HW_CPU_X86_BMI"),
        ("cpu-security.sev.enabled", "HW_CPU_AMD_SEV"),
        ("cpu-security.sgx.enabled", "HW_CPU_X86_SGX"),
        ("pci-0200_8086.sriov.capable", "HW_NIC_SRIOV"),
    ],
)
def test_a_label_gives_a_trait(label, trait):
    assert verdicts(labelled(label), trait) == [True, False]


@pytest.mark.parametrize(
    ("label", "trait"), [("cpu-cpuid.SEV", "HW_CPU_X86_AMD_SEV"), ("pci-0300_10de.sriov.capable", "HW_NIC_SRIOV")]
)
def test_a_label_that_only_looks_like_a_trait(label, trait):
    assert verdicts(labelled(label), trait) == [False, True]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "names", [("X86_VMX", "X86_INTEL_VMX"), ("X86_SVM", "X86_AMD_SVM"), ("AMD_SEV", "X86_AMD_SEV")]
)
def test_old_and_new_names_are_one_trait(names, step):
    given, asked = (f"HW_CPU_{name}" for name in names[::step])
    assert verdicts(engine(stocked("a", {"traits": [given]})), asked) == [True, False]
    isolating = aggregate("g", "a", metadata={f"trait:{given}": "required"}, inventory={"traits": [given]})
    assert verdicts(engine(node("a"), isolating, enable_isolated_aggregate_filtering=True), asked) == [True, False]


def test_a_flag_that_nfd_hides_cannot_be_ruled_out():
    trait = "HW_CPU_X86_F16C"
    assert "may have" in refusal(labelled("cpu-cpuid.AVX"), asking({f"trait:{trait}": "forbidden"}), "a")[0]
    assert verdicts(labelled("cpu-cpuid.AVX"), trait) == [False, False]
    assert verdicts(labelled("cpu-cpuid.AVX", "cpu-cpuid.SSE2"), trait) == [False, True]


@pytest.mark.parametrize("machine", [node("a"), node("a", annotations={keys.INVENTORY: "[oops"})])
@pytest.mark.parametrize("specs", [{"hw:numa_nodes": "1"}, {"trait:CUSTOM_A": "required"}, {"capabilities:a": "b"}])
def test_one_missing_fact_is_one_refusal(machine, specs):
    scheduler = engine(machine)
    row = scheduler.cluster.hosts.rows["a"]
    request = scheduler.decide(asking(specs)).request
    checks = [check for each in scheduler.filters for check in each.checks(request, scheduler.cluster)]
    assert len([check for check in checks if not check.passes[row]]) == 1
