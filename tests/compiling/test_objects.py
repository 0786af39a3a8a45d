"""Compiled types, callables, named tuples and dataclasses."""

import collections
import dataclasses

import pytest

from .support import VALUES
from .tables import check, rows

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Point:
    x: object
    y: object = 0


POOLS = {"v": VALUES, "k": [0, 1, 1.0, "a", None, (1, 2)], "i": [0, 1, 2, -1, 7], "name": ["left", "right"]}
TABLE = r"""
    type(v) is int, type(v) == type(v2), type(v).__name__, isinstance(v, (tuple, set)), operator.not_(v)
    p = Pair(k, i);; p._asdict(), p._fields, tuple(p._replace(left=v)), getattr(p, name), p == (k, i), p[:]
    p = Pair(k, i);; p + (1,), p * i, p.index(i), p.count(k), "%s %s" % p, json.dumps(p), len({p, (k, i)})
    operator.attrgetter(name)(Pair(k, i)), operator.attrgetter("y", "x")(Point(k))
    dataclasses.asdict(Point(i, name)), Point(k) == Point(k2), Point(k) == (k, 0), len({Point(k), Point(k2)})
    operator.itemgetter(i, 0)(v), operator.getitem(v, i), operator.contains(v, "a")
    functools.partial(operator.sub, i)(i2), functools.partial(sorted, reverse=True)([i, i2])
    [f(i, i2) for f in (operator.mul, operator.xor, operator.or_, operator.and_, operator.le, operator.ne)]
    [f(i, i2) for f in (operator.truediv, operator.floordiv, operator.mod, operator.pow, operator.gt)]
    list(map(str.upper, name)), list(map({0: "a"}.__getitem__, [i]))
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS, names={"Pair": Pair, "Point": Point, "dataclasses": dataclasses})
