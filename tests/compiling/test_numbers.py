"""Compiled arithmetic, `math`, `statistics` and `decimal`."""

import sys
from decimal import Decimal

import pytest

from .support import BIG_INTS, FLOATS, INTS, NUMBERS, NUMERALS
from .tables import check, joined, lists, rows


def any_float(chance):
    return round(chance.uniform(-10, 10), chance.randint(0, 6)) * 10.0 ** chance.choice(
        [0, 0, 0, -3, 2, 9, 14]
    )


def any_decimal(chance):
    size = 10 ** chance.choice([0, 1, 2, 3, 6, 14, 18])
    return Decimal(chance.randint(-size, size)).scaleb(chance.randint(-6, 2))


POOLS = {
    "a": NUMBERS + BIG_INTS,
    "n": INTS + BIG_INTS[:-1],
    "m": INTS,
    "i": [0, 1, 2, 3, 5, -1, -2, -3, 17, 22, 63, 64],
    "places": [None, 0, 1, 2, 2, 3, 5, 15, -1, -2, -5, -15, 30],
    "x": lambda chance: chance.choice(FLOATS) if chance.random() < 0.15 else any_float(chance),
    "d": any_decimal,
    "numeral": lambda chance: chance.choice([chance.choice(NUMERALS), str(chance.randint(-99, 99))]),
    "noise": joined([*"0011259..-+eE xf\n\0", "inf", "nan", "inity", "0x", "0b", "(", ")", "9" * 19], 4),
    "base": [2, 8, 10, 16, 36],
    "xs": lambda chance: [any_float(chance) for _ in range(chance.randint(0, 7))],
    "ns": lists([*range(-3, 9), 2**62]),
    "mixed": lists([1, 2, -3, 0.1, 0.2, 1e16, -1e16, 2.5, 0.0, -0.0, 2**53 + 1, 7, 1.0, True]),
    "rounding": [f"ROUND_{name}" for name in "HALF_EVEN HALF_UP HALF_DOWN DOWN UP FLOOR CEILING".split()],
}
TABLE = r"""
    a + a2, a - a2, a * a2
    a / a2
    a // a2, a % a2, divmod(a, a2)
    x // x2, x % x2
    a < a2, a <= a2, a == a2, a != a2, a > a2, len({a, a2})
    n & n2, n | n2, n ^ n2, ~m, m.bit_length(), m.bit_count()
    n << i, n >> i
    m**i, pow(int(m), int(i), 7 + abs(int(i2)))
    x**i, abs(x) ** 0.5, math.pow(x, i)
    -a, +a, abs(a), bool(a), float(a)
    int(a), round(a), math.floor(a), math.ceil(a), math.trunc(a)
    round(x, places), x.is_integer()
    round(m, places)
    round(float(x), -(2**63) if i == 64 else i % 9)
    int(numeral)
    float(numeral)
    int(noise), int(noise.encode())
    int(noise, base)
    float(noise), float(noise.encode())
    math.sqrt(a), math.log(a), math.log2(a), math.log10(a), math.log1p(a)
    math.log(a, a2)
    math.sin(a), math.cos(a), math.tan(a), math.atan(a), math.tanh(a), math.fabs(a), math.radians(a)
    math.asin(x / 10), math.acos(x / 10), math.exp(x), math.degrees(x)
    math.atan2(a, a2), math.copysign(a, a2), math.isnan(a), math.isinf(a), math.isfinite(a)
    math.isclose(x, x2), math.isclose(x, x2, rel_tol=0.5), math.isclose(x, x2, abs_tol=abs(i))
    math.isqrt(m), math.gcd(n, n2)
    sum(xs), sum(ns), math.fsum(xs), math.prod(xs), math.prod(ns), sum(xs, x)
    sum(mixed), math.fsum(mixed), math.prod(mixed), min(mixed), max(mixed), sorted(mixed)
    math.fsum(1 / one if one < 5 else None for one in ns)
    statistics.fmean(1 / one if one < 5 else None for one in ns)
    statistics.mean(xs), statistics.mean(ns), statistics.fmean(xs), statistics.mean(mixed)
    statistics.quantiles([*xs, 1, 2.5]), statistics.quantiles([*ns, 3, 4], n=10, method="inclusive")
    statistics.median(mixed), statistics.median_low(xs), statistics.median_high(ns), statistics.mode(mixed)
    Decimal(numeral)
    Decimal(noise if i < 0 else numeral)
    d + d2, d - d2, d * d2, d + m, i - d, -d, +d, abs(d)
    d / d2, i / d
    d // d2, d % d2
    d < d2, d == d2, d < x, d == m, len({d, d2, i, x})
    d.quantize(Decimal("0.01"), rounding), d.to_integral_value(rounding), d.normalize(), d.is_zero()
    d.quantize(d2)
    round(d), round(d, i % 7 - 2), int(d), float(d), math.floor(d), math.ceil(d), str(d), Decimal(m)
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS)


@pytest.mark.parametrize("name", ["variance", "pvariance", "stdev", "pstdev"])
def test_spread(name):
    # Python 3.10 rounds along the way, so there it declines.
    check(
        f"statistics.{name}(xs), statistics.{name}(ns)",
        POOLS,
        least=0.9 if sys.version_info >= (3, 11) else 0,
    )
