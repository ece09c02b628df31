import pytest

from stowage.api.objects import Taint, Toleration
from stowage.api.requests import effective_limits, effective_requests
from tests.builders import pod

INFEASIBLE = [{"type": "PodResizePending", "reason": "Infeasible"}]


def cpus(count):
    return {"requests": {"cpu": count}, "limits": {"cpu": count}}


def test_containers_are_summed_before_the_largest_view_is_taken():
    containers = [{"name": "a", "resources": cpus(1)}, {"name": "b", "resources": cpus(4)}]
    statuses = [{"name": "a", "resources": cpus(3)}, {"name": "b", "resources": cpus(1)}]
    swapping = pod(on="n", containers=containers, status={"containerStatuses": statuses})
    assert effective_requests(swapping) == effective_limits(swapping) == {"cpu": 5000}


@pytest.mark.parametrize("pod_level", [True, False])
@pytest.mark.parametrize(
    ("wanted", "allocated", "in_force", "conditions", "counted"),
    [(9, 1, 1, INFEASIBLE, 1), (9, 1, 1, [], 9), (1, 3, 2, [], 3), (1, 1, 2, [], 2)],
)
def test_a_pod_level_status_counts(pod_level, wanted, allocated, in_force, conditions, counted):
    status = {"resources": cpus(in_force), "allocatedResources": {"cpu": allocated}, "conditions": conditions}
    size = {"resources": cpus(wanted)} if pod_level else {"cpu": wanted}
    assert effective_requests(pod(on="n", status=status, **size)) == {"cpu": 1000 * counted}


@pytest.mark.parametrize(
    ("taint", "operator", "value", "tolerated"),
    [
        ("950", "Gt", "900", True),
        ("1000", "Gt", "900", True),
        ("900", "Gt", "900", False),
        ("950", "Lt", "900", False),
        ("0", "Lt", "1", True),
        ("0", "Gt", "-1", True),
        *((odd, "Gt", "1", False) for odd in ("", "0950", "+950", "9.5", "9_5", "high", str(1 << 63))),
        ("950", "Gt", "09", False),
    ],
)
def test_a_numeric_toleration(taint, operator, value, tolerated):
    assert Toleration("sla", operator, value).tolerates(Taint("sla", taint, "NoSchedule")) is tolerated
