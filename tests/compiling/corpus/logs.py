"""Web server and application logs."""

import os
import re
from collections import Counter, namedtuple
from urllib.parse import parse_qs, urlparse

import rmr

from .job import map_only, mapreduce, sort_by

LOG_RE = re.compile(
    r'^(?P<ip>[\d.]+) \S+ \S+ \[(?P<time>.*?)\] "(?P<method>[A-Z]+) (?P<url>\S+)[^"]*" '
    r'(?P<status>\d{3}) (?P<size>\S+) "(?P<ref>[^"]*)" "(?P<agent>[^"]*)"$'
)
Hit = namedtuple("Hit", "ip time method url status size ref agent")
BROWSERS = [("bot", "Robot"), ("chrome", "Chrome"), ("safari", "Safari")]


def parse(line):
    m = LOG_RE.match(line)
    if m is None:
        return None
    return Hit(*m.groups())


def status_class(line):
    try:
        code = int(line.split('"')[2].split()[0])
    except (IndexError, ValueError):
        return "bad", 1
    return "%dxx" % (code // 100), 1


def traffic(line):
    m = LOG_RE.search(line)
    if not m:
        rmr.context.count("unparsed")
        return
    d = m.groupdict()
    d["size"] = int(d["size"]) if d["size"].isdigit() else 0
    yield d["ip"], d["size"]


def human(ip, sizes):
    n = sum(sizes)
    for unit in ("B", "KB", "MB"):
        if n < 1024:
            break
        n /= 1024.0
    return f"{n:.1f} {unit}"


def browser(line):
    hit = parse(line)
    if hit:
        ua = hit.agent.lower()
        return next((name for needle, name in BROWSERS if needle in ua), "Other"), 1


def search_terms(line):
    hit = parse(line)
    if hit is None or "?" not in hit.url:
        return []
    params = parse_qs(urlparse(hit.url).query)
    return [(term, 1) for q in params.get("q", []) for term in q.lower().split()]


def referrers(line):
    if (hit := parse(line)) and hit.ref != "-":
        host = urlparse(hit.ref).netloc.lower().split(":")[0]
        yield host.removeprefix("www."), hit.ip


def extension(line):
    parts = line.split()
    if len(parts) < 10:
        return None
    _, ext = os.path.splitext(parts[6].split("?", 1)[0])
    return ext.lower() or "(none)", 1


def route(line):
    hit = parse(line)
    if hit is not None:
        yield (hit.method, re.sub(r"/\d+", "/:id", hit.url.partition("?")[0])), int(hit.status)


def error_rate(key, codes):
    c = Counter(code >= 400 for code in codes)
    return {"n": len(codes), "errors": c[True], "rate": round(100 * c[True] / len(codes), 2)}


def latency(line):
    try:
        day, clock, level, component, *rest = line.split()
        kv = dict(tok.split("=", 1) for tok in rest if "=" in tok)
        yield component.strip("[]"), float(kv["took"].rstrip("ms"))
    except Exception:
        rmr.context.count("skipped")


def percentiles(component, times):
    ts = sorted(times)
    pick = lambda p: ts[min(len(ts) - 1, int(len(ts) * p))]
    return {f"p{int(p * 100)}": pick(p) for p in (0.5, 0.9, 0.99)}


def anonymise(line):
    line = re.sub(r"user=(\w+)", lambda m: "user=" + m.group(1)[0] + "*" * (len(m.group(1)) - 1), line)
    return re.sub(r"0x[0-9a-f]+", "<id>", line) if line.strip() else None


def ip_number(line):
    try:
        a, b, c, d = map(int, line.split(" ", 1)[0].split("."))
    except ValueError:
        return -1
    return a << 24 | b << 16 | c << 8 | d


def grep(pattern, flags=re.I):
    rx = re.compile(pattern, flags)
    return lambda line: line if rx.search(line) else None


JOBS = {
    "status-class": mapreduce("access", status_class, sum),
    "traffic": mapreduce("access", traffic, human),
    "browsers": mapreduce("access", browser, "sum"),
    "search-terms": mapreduce("access", search_terms, sum),
    "referrers": mapreduce("access", referrers, lambda host, ips: len(set(ips))),
    "extensions": mapreduce("access", extension, sum),
    "error-rate": mapreduce("access", route, error_rate),
    "latency": mapreduce("app", latency, percentiles),
    "anonymise": map_only("app", anonymise),
    "by-address": sort_by("access", ip_number),
    "grep": map_only("app", grep(r"\b(error|warn)\b.*\[(db|auth)\]")),
    "no-checks": mapreduce("access", lambda l: (l.split()[8], int(l.split()[9])), max, max_bad_records=None),
}
