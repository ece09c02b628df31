from datetime import UTC, datetime

import pytest

from stowage.api import kinds
from tests.builders import Clock, engine, feasible, node, pod
from tests.unit.filters.helpers import pending_reason, refusal

NOW = Clock().now


def admitted(host, ago, owner="web", name=None, **status):
    start = datetime.fromtimestamp(NOW - ago, UTC).isoformat()
    return pod(name, on=host, owner=owner, status={"startTime": start, **status})


def rejected(host, ago=10, **fields):
    return admitted(host, ago, **{"phase": "Failed", "reason": "UnexpectedAdmissionError", **fields})


def two_hosts(*pods, **config):
    return engine(node("a"), node("b"), *pods, **config)


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        (rejected("a"), {"b"}),
        (rejected("a", reason="OutOfcpu"), {"b"}),
        (rejected("a", reason="Evicted", message="Pod was rejected: The node had condition: [DiskPressure]."), {"b"}),
        (rejected("a", reason="Evicted", message="The node was low on resource: memory."), {"a", "b"}),
        (rejected("a", reason=""), {"a", "b"}),
        (rejected("a", owner="other"), {"a", "b"}),
        (rejected("a", ago=601), {"a", "b"}),
    ],
)
def test_only_a_recent_rejection_of_the_same_controllers_pod_counts(earlier, expected):
    assert feasible(two_hosts(earlier), pod(owner="web")) == expected


def test_pods_with_no_controller_are_strangers_to_each_other():
    assert feasible(two_hosts(rejected("a", owner=None)), pod()) == {"a", "b"}


def test_a_failure_outlasts_its_pod_until_retry_seconds_have_passed():
    failed = rejected("a", name="web-0")
    scheduler = two_hosts(failed, retry_seconds=30)
    scheduler.cluster.delete(kinds.POD, failed.metadata)
    detail = refusal(scheduler, pod(owner="web"), "a")[1]
    assert detail[:2] == ("its kubelet rejected default/web-0 (UnexpectedAdmissionError) 10 s ago", "wait 20 s")
    scheduler.cluster.clock.now += 20
    assert feasible(scheduler, pod(owner="web")) == {"a", "b"}


def test_a_failed_host_is_tried_again_when_no_other_passes():
    scheduler = two_hosts(rejected("a"), pod(on="b", cpu="8"))
    assert feasible(scheduler, pod(owner="web", cpu="1")) == {"a"}


def test_after_max_attempts_in_a_row_the_controller_waits_a_minute():
    scheduler = two_hosts(rejected("a", 30), rejected("b", 20), rejected("a", 10))
    assert "wait 60 s between tries" in pending_reason(scheduler, pod(owner="web"))
    assert feasible(scheduler, pod(owner="other")) == {"a", "b"}
    scheduler.cluster.clock.now += 50
    assert feasible(scheduler, pod(owner="web")) == {"a", "b"}


def test_one_failed_pod_seen_many_times_is_one_failure():
    assert feasible(two_hosts(*[rejected("a")] * 3), pod(owner="web")) == {"b"}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("started_ago", "expected"), [(15, {"b"}), (40, set())])
def test_only_a_start_after_the_failures_began_ends_their_run(started_ago, expected, order):
    pods = [rejected("a", 30), rejected("a", 20), admitted("b", started_ago), rejected("a", 10)]
    assert feasible(two_hosts(*pods[::order]), pod(owner="web")) == expected


def test_old_failures_are_forgotten():
    scheduler = two_hosts(rejected("a"))
    scheduler.cluster.clock.now += 2000
    scheduler.cluster.apply(pod(on="b", owner="other"))
    assert not scheduler.cluster.failures.has_any("uid-web")
