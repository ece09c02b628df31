import pytest

from stowage.api.quantity import QuantityError, format_amount, milli, whole
from stowage.api.requests import MAX_AMOUNT, effective_limits, effective_requests
from tests.builders import pod


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("100m", 100),
        ("0.1", 100),
        (0.1, 100),
        (2, 2000),
        (".5", 500),
        ("5.", 5000),
        ("+1", 1000),
        ("1n", 1),
        ("1500u", 2),
        ("1k", 1_000_000),
        ("1Ki", 1_024_000),
        ("1.5Gi", 1_610_612_736_000),
        ("1e3", 1_000_000),
        ("1E3", 1_000_000),
        ("1E", 10**21),
        ("12e-3", 12),
        ("9007199254740993", 9_007_199_254_740_993_000),
    ],
)
def test_quantities_are_exact(text, thousandths):
    assert milli(text) == thousandths


def test_whole_units_round_up():
    assert whole("1500m") == 2


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "Gi", "1GB", "1_000", "1e", "١", "nan", float("inf")])  # noqa: RUF001
def test_what_is_not_a_quantity_is_named(text):
    with pytest.raises(QuantityError, match="is not a quantity"):
        milli(text)


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [("cpu", 1500, "1.5"), ("cpu", 10000, "10"), ("cpu", 0, "0"), ("memory", 3 << 29, "1.5Gi"), ("x/gpu", 10, "10")],
)
def test_amounts_read_as_people_write_them(resource, amount, text):
    assert format_amount(resource, amount) == text


def container(name, cpu, sidecar=False):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, "restartPolicy": "Always" if sidecar else ""}


@pytest.mark.parametrize(
    ("init", "millicores"),
    [
        ([], 1000),
        ([container("a", "3"), container("b", "2")], 3000),
        ([container("a", "2", sidecar=True)], 3000),
        ([container("a", "2", sidecar=True), container("b", "4")], 6000),
        ([container("b", "4"), container("a", "2", sidecar=True)], 4000),
    ],
)
def test_an_init_container_runs_beside_the_sidecars_declared_before_it(init, millicores):
    assert effective_requests(pod(cpu="1", initContainers=init))["cpu"] == millicores


def test_pod_level_requests_replace_the_containers_and_overhead_comes_on_top():
    requests = {"cpu": "1", "memory": "1Ki", "x/gpu": 1}
    sized = pod(requests=requests, resources={"requests": {"cpu": "4", "x/gpu": 9}}, overhead={"cpu": "250m"})
    assert effective_requests(sized) == {"cpu": 4250, "memory": 1024, "x/gpu": 1}


def test_overhead_does_not_turn_unlimited_into_a_limit():
    assert effective_limits(pod(limits={"cpu": "1"}, overhead={"cpu": "1", "memory": "1Gi"})) == {"cpu": 2000}


@pytest.mark.parametrize(
    ("wanted", "reason", "millicores"), [("1", "", 2000), ("3", "", 3000), ("3", "Infeasible", 2000)]
)
def test_a_resizing_pod_counts_the_most_that_it_may_hold(wanted, reason, millicores):
    status = {
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert effective_requests(pod(on="a", cpu=wanted, status=status))["cpu"] == millicores


@pytest.mark.parametrize("memory", ["1e30", "1e1002", "1e999999999"])
def test_an_absurd_request_cannot_overflow_a_column(memory):
    assert effective_requests(pod(memory=memory))["memory"] == MAX_AMOUNT
