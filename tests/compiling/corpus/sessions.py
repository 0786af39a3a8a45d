"""What visitors do, from their clicks."""

import itertools
from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter

from .job import mapreduce

FUNNEL = ["/search", "/item", "/cart", "/checkout"]


def by_user(line):
    user, ts, page = line.rstrip("\n").split("\t")
    return user, (int(ts), page)


def split_visits(user, events, gap):
    current = []
    for ts, page in events:
        if current and ts - current[-1][0] > gap:
            yield user, (current[0][0], len(current))
            current = []
        current.append((ts, page))
    if current:
        yield user, (current[0][0], len(current))


def funnel(user, events):
    step = 0
    for _, page in sorted(events):
        if page == FUNNEL[step]:
            step += 1
            if step == len(FUNNEL):
                break
    else:
        return "left before " + FUNNEL[step]
    return "bought"


def transitions(user, events):
    pages = [p for t, p in sorted(events, key=itemgetter(0))]
    counts = defaultdict(int)
    for i in range(1, len(pages)):
        counts[pages[i - 1], pages[i]] += 1
    for (a, b), n in counts.items():
        yield f"{a} -> {b}", n


def longest_run(user, events):
    runs = [(len(list(g)), page) for page, g in itertools.groupby(events, key=lambda e: e[1])]
    return max(runs)


def burst(user, events):
    window, best = deque(), 0
    for ts, _ in events:
        window.append(ts)
        while window[0] < ts - 3600:
            window.popleft()
        best = max(best, len(window))
    if best >= 3:
        yield user, best


@dataclass
class Visit:
    start: int
    end: int
    pages: list = field(default_factory=list)

    @property
    def minutes(self):
        return (self.end - self.start) / 60


def visit_lengths(user, events):
    visits = []
    for ts, page in sorted(events):
        if not visits or ts - visits[-1].end > 30 * 60:
            visits.append(Visit(ts, ts))
        visits[-1].end = ts
        visits[-1].pages.append(page)
    bounces = sum(1 for v in visits if len(v.pages) == 1)
    return len(visits), bounces, round(sum(v.minutes for v in visits), 1)


def dwell(user, events):
    it = iter(events)
    last_ts, last_page = next(it)
    spent = {}
    for ts, page in it:
        spent[last_page] = spent.get(last_page, 0) + min(ts - last_ts, 1800)
        last_ts, last_page = ts, page
    return sorted(spent.items(), key=lambda kv: (-kv[1], kv[0]))[:3]


JOBS = {
    "visits": mapreduce("clicks", by_user, partial(split_visits, gap=1800), sort_values=True),
    "funnel": mapreduce("clicks", by_user, funnel),
    "transitions": mapreduce("clicks", by_user, transitions),
    "longest-run": mapreduce("clicks", by_user, longest_run, sort_values=itemgetter(0)),
    "bursts": mapreduce("clicks", by_user, burst, sort_values=lambda e: e[0]),
    "visit-objects": mapreduce("clicks", by_user, visit_lengths),
    "dwell": mapreduce("clicks", by_user, dwell, sort_values=True),
    "entry-exit": mapreduce(
        "clicks", by_user, lambda u, es: (es[0][1], es[-1][1]), sort_values=lambda e: (e[0], len(e[1]))
    ),
}
