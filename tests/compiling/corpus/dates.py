"""Dates and times."""

import calendar
import datetime as dt
import time
from datetime import date, datetime, timedelta, timezone

from .job import map_only, mapreduce, sort_by

TODAY = date(2024, 6, 1)
HOLIDAYS = {date(2023, 12, 25), date(2024, 1, 1)}
FORMATS = ("%Y-%m-%d", "%d/%m/%Y", "%b %d %Y")


def any_date(text):
    for fmt in FORMATS:
        try:
            return datetime.strptime(text, fmt).date()
        except ValueError:
            pass
    raise ValueError("no format fits " + repr(text))


def utc_hour(line):
    try:
        stamp = line.split("[")[1].split("]")[0]
        when = dt.datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z")
    except:
        return None
    return when.astimezone(dt.timezone.utc).strftime("%Y-%m-%d %H:00"), 1


def five_minutes(line):
    if " ERROR " not in line:
        return
    t = datetime.strptime(line[:23], "%Y-%m-%d %H:%M:%S,%f")
    yield t.replace(minute=t.minute - t.minute % 5, second=0, microsecond=0), 1


def week(post):
    created = datetime.fromisoformat(post["created"].replace("Z", "+00:00"))
    year, number, _ = created.isocalendar()
    return f"{year}-W{number:02d}", created


def delivery(row):
    day = date.fromisoformat(row["placed"].split()[0])
    left = 3
    while left:
        day += timedelta(days=1)
        if day.weekday() < 5 and day not in HOLIDAYS:
            left -= 1
    return row["id"], f"{day:%a %d %b}"


def age_band(line):
    y, m, d = (int(x) for x in line.split("|")[3].split("-"))
    age = TODAY.year - y - ((TODAY.month, TODAY.day) < (m, d))
    return f"{age // 10 * 10}s", (TODAY - date(y, m, d)).days


def streak(customer, days):
    days = sorted(set(days))
    best = run = 1
    for prev, cur in zip(days, days[1:]):
        run = run + 1 if cur - prev <= timedelta(weeks=1) else 1
        best = max(best, run)
    return best, days[0].isoformat(), str(days[-1] - days[0])


def epoch(line):
    user, ts, page = line.split("\t")
    local = datetime.fromtimestamp(int(ts), tz=timezone(timedelta(hours=5, minutes=30)))
    return (time.strftime("%H", time.gmtime(int(ts))), calendar.day_name[local.weekday()]), 1


JOBS = {
    "utc-hours": mapreduce("access", utc_hour, sum),
    "five-minutes": mapreduce("app", five_minutes, sum),
    "iso-weeks": mapreduce(
        "posts.jsonl", week, lambda w, ts: (min(ts), (max(ts) - min(ts)).total_seconds() / 3600)
    ),
    "working-days": map_only("orders.csv", delivery),
    "ages": mapreduce("people", age_band, "mean"),
    "streaks": mapreduce("payments", lambda l: (l.split("|")[0], any_date(l.split("|")[1])), streak),
    "epoch": mapreduce("clicks", epoch, sum),
    "by-date": sort_by("payments", lambda line: any_date(line.split("|")[1]), reverse=True),
}
