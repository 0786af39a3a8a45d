"""Generated programs against a plain loop. `programs.py` runs longer campaigns."""

from collections import Counter

import pytest

from compiling.programs import check

BATCH = 40


@pytest.mark.parametrize("first", range(0, 4 * BATCH, BATCH))
def test_generated_programs_match_cpython(first):
    tally, refusals = Counter(), {}
    for seed in range(first, first + BATCH):
        if report := check(seed, tally, refusals):
            pytest.fail(report, pytrace=False)
    # Refusing, raising or declining everywhere would pass every comparison.
    assert tally["compiled_programs"] >= 0.9 * BATCH, refusals
    assert tally["good_records"] >= 0.6 * tally["records"]
    assert tally["compiled_records"] >= 0.7 * tally["good_records"]
