"""Compiled dates, times and durations."""

from datetime import datetime, timedelta, timezone

import pytest

from .tables import check, mutated, rows

ZONES = [timezone.utc, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-8))]
# fmt: off
FORMATS = [
    "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%d/%b/%Y:%H:%M:%S %z", "%Y%m%d", "%y%m%d%H%M", "%m/%d/%y %I:%M %p",
    "%H:%M:%S.%f", "%b%d %Y", "%a, %d %B %Y", "%Y-%m-%dT%H:%M:%S%z", "%A %d.%m.%Y", "%Y_%m_%d", "%S,%M,%H",
    "%Y %b %d %%", "%f %Y", "%Y%d", "%z %H",
]
# fmt: on
NOISE = [*"0011223569  -:/.+TZzaW,\t٣", "60", "00", "24"]


def naive(chance):
    year = chance.choice([1, 999, 1900, 1969, 9999, *range(1996, 2030)])
    start = datetime(year, *chance.choice([(1, 1), (2, 28), (12, 29), (chance.randint(1, 12), 9)]))
    seconds = chance.choice([0, 43200, chance.randrange(3 * 86400)])
    return start + timedelta(0, seconds, chance.choice([0, 0, 500000, chance.randrange(10**6)]))


def aware(chance):
    return naive(chance).replace(tzinfo=chance.choice(ZONES))


def written(chance):
    form = chance.choice(FORMATS)
    return mutated(chance, aware(chance).strftime(form), NOISE), form


def iso(chance):
    moment = chance.choice([naive, aware])(chance)
    text = moment.isoformat(chance.choice("T "), chance.choice(["auto", "auto", "minutes", "milliseconds"]))
    return mutated(chance, chance.choice([text, text, text[:10], text.replace("+00:00", "Z")]), NOISE)


POOLS = {
    "t": naive,
    "z": aware,
    "e": lambda chance: chance.choice([naive, aware])(chance),
    "span": lambda chance: timedelta(
        chance.randint(-2, 2), chance.choice([0, 1, 4000]), chance.choice([0, 1, 5])
    ),
    "written": written,
    "iso": iso,
    "form": [*FORMATS, "%j %U %W %V %G %u %w", "%F %T %Z", "%-d é %-H", "%I%p"],
    "i": [0, 1, 2, 3, 12, 13, 24, 29, 31, 60, -1, -7],
    "x": [0.5, -0.5, 1.5, 2.5, 1e-6, 0.1, -1 / 3, 1234.5678, 2.5e-6, 3, -7],
    "stamp": lambda chance: chance.randint(-(10**8), 2 * 10**9) + chance.choice([0, 0.5, 0.9999995, 5e-7]),
    "hours": [0, 1, -8, 5.5],
}
TABLE = r"""
    datetime.strptime(written[0], written[1])
    tuple(clock.strptime(written[0], written[1]))
    datetime.fromisoformat(iso)
    date.fromisoformat(iso[:10])
    e.strftime(form), e.date().strftime(form), e.time().strftime(form), format(e, form)
    str(e), e.isoformat(), e.isoformat(" ", "seconds"), e.date().isoformat(), e.time().isoformat()
    str(e.time()), str(e.date())
    e.year, e.month, e.day, e.hour, e.minute, e.second, e.microsecond, e.utcoffset(), e.tzinfo is None
    e.weekday(), e.isoweekday(), e.toordinal(), tuple(e.isocalendar()), e.isocalendar().week, e.timetuple()[:]
    date(2023 + i, i2, i3), date.fromordinal(i)
    datetime(2024, 2, i, i2, i3), time(i2, i3, microsecond=i)
    e.replace(day=i), e.replace(hour=i2, tzinfo=None), e.date().replace(year=i), e.time().replace(minute=i)
    timedelta(x, x2, x3), timedelta(hours=x, minutes=x2, milliseconds=x3), timedelta(weeks=x, microseconds=x2)
    span.days, span.seconds, span.microseconds, span.total_seconds(), str(span), -span, abs(span), bool(span)
    e + span, e - span, span + e, e.date() + span, e.date() - span
    t - t2, z - z2, t.date() - z.date(), t < t2, z <= z2, e == e2, e.date() == e2, len({e, e2, z})
    e - e2, e < e2
    span + span2, span - span2, span * i, i * span, span * x, x * span, span < span2
    span / span2, span // span2, span % span2, divmod(span, span2)
    span // i, span / i
    datetime.combine(e.date(), e2.time()), z.timestamp(), z.astimezone(timezone(timedelta(hours=hours)))
    t.timestamp(), t.astimezone(timezone.utc), clock.mktime(t.timetuple())
    datetime.fromtimestamp(stamp), datetime.fromtimestamp(stamp, timezone.utc), date.fromtimestamp(stamp)
    clock.gmtime(+stamp)[:], clock.localtime(stamp)[:], calendar.timegm(clock.gmtime(stamp))
    clock.strftime(form, clock.gmtime(+stamp))
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS)


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("2024_ 5", "%Y_%d"),
        ("Jan 5 2024", "%b%d %Y"),
        ("61,2", "%S,%M"),
        ("Sun 2026", "%a %Y"),
        ("02-29 1", "%m-%d %H"),
    ],
)
def test_strptime_leaves_lenient_texts_to_cpython(text, form):
    check("tuple(clock.strptime(text, form))", {"text": [text], "form": [form]}, least=0, cases=4)
