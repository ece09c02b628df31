"""The search beside one that tries everything. The benchmark does the same on many more clusters."""

import pytest

from bench.plans import SOLVED, against_exhaustive, waves_against_exhaustive


@pytest.mark.parametrize("goal", SOLVED)
def test_a_plan_is_found_where_there_is_one(goal):
    cases = [case for seed in range(10 if goal == "repair" else 25) if (case := against_exhaustive(goal, seed))]
    assert len(cases) >= 3
    assert all(ours and ours >= fewest for ours, fewest in cases)
    assert goal != "repair" or all(ours == fewest for ours, fewest in cases)


def test_maintenance_is_within_one_wave_of_the_best():
    cases = [case for seed in range(2) if (case := waves_against_exhaustive(seed))]
    assert cases
    assert all(ours in (fewest, fewest + 1) for ours, fewest in cases)
