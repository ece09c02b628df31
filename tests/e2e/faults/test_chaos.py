"""Short runs of `make chaos`."""

import pytest

from chaos.run import Settings, run


@pytest.mark.timeout(600)
def test_churn_under_every_kind_of_fault_breaks_nothing():
    report = run(Settings(seed=1, pods=300, wave_pods=40, fault_every=1))

    assert not any(report.problems.values()), str(report)
    assert len(report.faults) == 7
    assert report.findings.placed >= 250


def test_without_reservations_the_checker_fails():
    report = run(Settings(seed=1, pods=300, fault_every=0, reservations=False, patience=5))

    assert report.findings.violations, str(report)
    assert report.findings.double_bookings, str(report)
