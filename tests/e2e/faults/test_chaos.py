"""Short runs of `make chaos`."""

import pytest

from chaos.run import Settings, run


@pytest.mark.timeout(600)
def test_churn_under_faults_breaks_nothing():
    report = run(Settings(seed=25, pods=180, wave_pods=55, fault_every=1))

    assert not any(report.problems.values()), str(report)
    assert report.faults.keys() == {
        "extender killed",
        "API server killed",
        "leader frozen",
        "operator killed during a move",
        "extender killed during a move",
    }
    assert report.findings.moved >= 2
    assert report.findings.placed >= 150


def test_without_reservations_the_checker_fails():
    report = run(Settings(seed=1, pods=200, wave_pods=200, fault_every=0, reservations=False, patience=10))

    assert report.findings.violations, str(report)
    assert report.findings.double_bookings, str(report)
