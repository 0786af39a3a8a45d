"""Statistics of measurements."""

import bisect
import math
import operator
import statistics
from functools import reduce
from math import sqrt
from typing import NamedTuple

from .job import map_only, mapreduce

MISSING = -9999
EDGES = [-10, 0, 10, 20]
LABELS = ["bitter", "freezing", "cold", "mild", "warm"]
CENTRES = [(0.0, 0.0, 0.0), (4.0, 4.5, 4.0), (8.0, 8.0, 7.5)]


class Reading(NamedTuple):
    station: str
    day: str
    temp: float | None
    humidity: int


def to_float(s, default=None):
    try:
        x = float(s)
    except (TypeError, ValueError):
        return default
    return default if x == MISSING or math.isnan(x) else x


def read(line):
    station, day, temp, hum = line.split(",")
    return Reading(station, day, to_float(temp), humidity=int(hum))


def temps(line):
    r = read(line)
    if r.temp is not None:
        yield r.station, r.temp


def welford(station, xs):
    n = 0
    mean = m2 = 0.0
    for x in xs:
        n += 1
        delta = x - mean
        mean += delta / n
        m2 += delta * (x - mean)
    return n, mean, sqrt(m2 / (n - 1)) if n > 1 else float("nan")


def describe(station, xs):
    xs = list(xs)
    spread = statistics.stdev(xs) if len(xs) > 1 else 0
    return dict(mean=statistics.mean(xs), median=statistics.median(xs), sd=round(spread, 3))


def outliers(station, xs):
    mu = sum(xs) / len(xs)
    sd = (sum((x - mu) ** 2 for x in xs) / len(xs)) ** 0.5
    for i, x in enumerate(xs):
        if sd and abs(x - mu) / sd > 1.5:
            yield station, "#%d: %+.1f (z=%.2f)" % (i, x, (x - mu) / sd)


def band(line):
    t = read(line).temp
    return ("unknown" if t is None else LABELS[bisect.bisect_right(EDGES, t)]), 1


def add_pairs(key, pairs):
    return tuple(map(sum, zip(*pairs)))


def mean_of_pairs(key, pairs):
    total, count = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), pairs)
    return total / count


def xy(line):
    r = read(line)
    return None if r.temp is None else (r.day[:4], (r.temp, r.humidity))


def regression(year, points):
    xs, ys = zip(*points)
    n, sx, sy = len(xs), math.fsum(xs), sum(ys)
    try:
        slope = (n * sum(map(operator.mul, xs, ys)) - sx * sy) / (n * sum(x * x for x in xs) - sx**2)
    except ZeroDivisionError:
        return None
    return slope, (sy - slope * sx) / n


def nearest(line):
    p = [float(x) for x in line.split()]
    dist = lambda c: sum((a - b) ** 2 for a, b in zip(p, c))
    return min(range(len(CENTRES)), key=lambda i: dist(CENTRES[i])), p


def centroid(i, points):
    acc = [0.0] * 3
    for p in points:
        for d in range(3):
            acc[d] += p[d]
    return [v / len(points) for v in acc]


def logistic(line, weights=(0.4, -0.2, 0.1), bias=-1):
    x = list(map(float, line.split()))
    assert len(x) == len(weights), "wrong number of features"
    z = bias + sum(w * v for w, v in zip(weights, x))
    return f"{1 / (1 + math.exp(-z)):.2%}"


JOBS = {
    "welford": mapreduce("readings", temps, welford),
    "describe": mapreduce("readings", temps, describe),
    "outliers": mapreduce("readings", temps, outliers),
    "histogram": mapreduce("readings", band, sum),
    "combined-mean": mapreduce(
        "readings", lambda l: (l[:5], (int(l.rsplit(",", 1)[1]), 1)), mean_of_pairs, combiner=add_pairs
    ),
    "regression": mapreduce("readings", xy, regression),
    "k-means": mapreduce("points", nearest, centroid),
    "logistic": map_only("points", logistic),
}
