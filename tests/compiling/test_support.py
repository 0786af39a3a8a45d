"""The comparison itself, since a lax one would pass every other test here."""

import datetime
import inspect
from decimal import Decimal
from itertools import product

import pytest

from compiling.support import VALUES, agree, exact, from_source

NOON = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.timezone.utc)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, True),
        ([1], [1.0]),
        (0.0, -0.0),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (Decimal("1.0"), Decimal("1.00")),
        ({1}, frozenset({1})),
        (NOON, NOON.astimezone(datetime.timezone(datetime.timedelta(hours=1)))),
    ],
)
def test_equal_values_are_told_apart(one, other):
    assert one == other
    assert exact(one) != exact(other)


def test_nans_match_and_sets_have_no_order():
    assert exact([float("nan"), {0, 8}]) == exact([float("nan"), {8, 0}])


def test_generated_functions_have_source():
    assert inspect.getsource(from_source("def one(x):\n    return 1")) == "def one(x):\n    return 1\n"


def test_awkward_values_pass_through():
    agree(lambda value: value, VALUES, least=0.8)


def test_tuples_are_spread_and_inputs_may_raise():
    agree(from_source("lambda a, b: a // b"), product([-7, 0, 7, None], repeat=2))
