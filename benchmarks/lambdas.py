"""Twelve ordinary jobs, as a user writes them. PyPy runs this module too, so it keeps to Python 3.9."""

# ruff: noqa: B905

import json
import re
from collections import Counter
from datetime import datetime

from .jobs import MapReduce

PUNCTUATION = ".,;:!?z"  # The generated text has no punctuation, so a rare letter stands in for it.
STOPWORDS = {"a", "e", "o", "t", "ee", "et", "te"}
LOG_LINE = re.compile(r'(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)')


def each_word(line):
    return [(word, 1) for word in line.split()]


def useful_words(line):
    for token in line.lower().split():
        token = token.strip(PUNCTUATION)
        if len(token) > 1 and token not in STOPWORDS:
            yield token, 1


def total(key, counts):
    return sum(counts)


def neighbours(line):
    tokens = line.split()
    return [(f"{first[:2]} {second[:2]}", 1) for first, second in zip(tokens, tokens[1:])]


def by_user(line):
    user, time, page, _ = line.split("\t")
    return [(user, (int(time), page))]


def count_visits(user, events):
    times = sorted(time for time, _ in events)
    return 1 + sum(later - earlier > 1800 for earlier, later in zip(times, times[1:]))


def views_of_top_page(user, events):
    views = Counter(page for _, page in events)
    return views.most_common(1)[0][1]


def big_downloads(line):
    user, _, page, size = line.split("\t")
    if int(size) > 20_000 and not user.endswith("7"):
        return [(page.upper(), int(size) // 1024)]
    return []


def failures(line):
    parts = line.split(" ")
    if int(parts[8]) >= 400:
        hour = parts[3][1:15]
        yield (hour, parts[8]), 1


def traffic(line):
    found = LOG_LINE.match(line)
    if found and found.group(3) == "GET":
        path, sent = found.group(4).split("?")[0], found.group(6)
        yield path, int(sent) if sent != "-" else 0


def hour_of_week(line):
    stamp = line[line.index("[") + 1 : line.index("]")]
    moment = datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z")
    return [((moment.weekday(), moment.hour), 1)]


def monthly_sales(order):
    """Prices are whole quarters, so the order of a peer's additions cannot show."""
    if order["note"] != "urgent":
        month = order["placed"][:7]
        yield (order["country"], month), int(order["quantity"]) * float(order["price"])


def scores(post):
    if post["score"] is not None and not post["author"]["verified"]:
        for tag in post.get("tags", []):
            yield tag, post["score"]


def long_words(line):
    post = json.loads(line)
    terms = set(re.findall(r"[a-z]{9,}", post["text"].lower()))
    return [(term, post["id"]) for term in terms]


def first_posts(term, ids):
    return " ".join(map(str, sorted(ids)[:5]))


# Name: input and job. A bare function is a job that only maps.
JOBS = {
    "words": ("text-small", MapReduce(each_word)),
    "cleaned": ("text-small", MapReduce(useful_words, total)),
    "bigrams": ("text-small", MapReduce(neighbours)),
    "visits": ("events", MapReduce(by_user, count_visits, additive=False)),
    "favourite": ("events", MapReduce(by_user, views_of_top_page, additive=False)),
    "large": ("events", big_downloads),
    "errors": ("requests", MapReduce(failures)),
    "regex": ("requests", MapReduce(traffic)),
    "dates": ("requests", MapReduce(hour_of_week)),
    "revenue": ("shop-csv", MapReduce(monthly_sales, reader="csv")),
    "tags": ("posts", MapReduce(scores, max, "jsonl", additive=False)),
    "postings": ("posts", MapReduce(long_words, first_posts, additive=False)),
}
