"""The benchmark's arithmetic, and the checks that void a run."""

from collections import Counter

import pytest

from bench import objects, report
from bench.bursts import Burst
from bench.samples import Samples, VoidRunError
from bench.targets import Target


def test_a_ratio_pairs_the_peers_of_each_round():
    target = Target("twice as fast", "ours", "theirs", at_least=2)
    values = target.values({"ours": [10, 40, 90], "theirs": [10, 10, 30]})
    assert values == [1, 4, 3]
    assert target.met(values)


def test_a_plain_limit_is_missed_by_one_bad_round():
    assert not Target("no writes", "writes", "", at_most=0).met([0, 1, 0])


def test_a_missed_target_is_reported_with_its_figure():
    figures = {"footprint/extender/ready s": [30.0, 20.0, 40.0], "footprint/scheduler/ready s": [10.0] * 3}
    (line,) = [line for line in report.verdicts(figures).splitlines() if line.startswith("time to ready")]
    assert line.split()[-7:] == ["3", "(2", "to", "4)", "<=", "2", "MISSED"]


def test_the_p99_of_two_hundred_calls_leaves_out_the_two_slowest():
    samples = Samples()
    samples.add_latencies("call", [n / 1000 for n in range(1, 201)])
    assert samples == {"call/median ms": [100.5], "call/p99 ms": [198], "call/longest ms": [200]}


def test_the_rate_leaves_out_the_start_of_a_burst():
    assert Burst([0, *(5 + n / 4 for n in range(9))], [], {}).rate == 4


def test_a_burst_that_breaks_anti_affinity_is_void():
    with pytest.raises(VoidRunError, match="must be apart"):
        Burst([], [["a", "b"], ["c", "c"]], {}).check_apart("stowage")


def test_running_pods_come_in_sets_of_five_on_different_nodes_and_half_have_anti_affinity():
    residents = list(objects.residents(10, 0, 200))
    assert set(Counter(app for app, _ in {(each.app, each.node) for each in residents}).values()) == {5}
    assert sum("affinity" in objects.resident_pod(each)["spec"] for each in residents) == 100


def test_each_namespace_gets_whole_sets_and_as_many_with_anti_affinity_as_without():
    pods = [objects.resident_pod(each) for each in objects.residents(10, 0, 200, ["a", "b"])]
    kinds = Counter((pod["metadata"]["namespace"], "affinity" in pod["spec"]) for pod in pods)
    assert kinds == {("a", True): 50, ("a", False): 50, ("b", True): 50, ("b", False): 50}
    assert len({(pod["metadata"]["namespace"], pod["metadata"]["labels"]["app"]) for pod in pods}) == 40
