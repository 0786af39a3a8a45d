"""CSV and JSON records."""

import csv
import json
import re
from dataclasses import asdict, dataclass

from .job import map_only, mapreduce, sort_by

COLUMNS = "id,customer,placed,city,product,qty,price,note".split(",")


@dataclass(frozen=True)
class Sale:
    product: str
    qty: int
    price: float = 0.0

    def total(self):
        return self.qty * self.price


def by_hand(line):
    if line.startswith("id,"):
        return
    row = dict(zip(COLUMNS, next(csv.reader([line]))))
    yield row["product"], int(row["qty"] or 0)


def sales(row):
    return row["city"], Sale(row["product"], int(row["qty"] or 1), price=float(row["price"]))


def best_sale(city, sales):
    best = max(sales, key=lambda s: s.total())
    return asdict(best)


def tidy(row):
    row = {k.upper(): (v.strip() or None) for k, v in row.items()}
    note = row.pop("NOTE") or ""
    row["FLAGS"] = [f.strip().lower() for f in note.split(";") if f]
    row.update(ID=row["ID"].zfill(6), RUSH="rush" in row["FLAGS"])
    del row["PLACED"]
    return row


def pivot(city, rows):
    table = {}
    for month, product in rows:
        table.setdefault(month, {}).setdefault(product, 0)
        table[month][product] += 1
    return json.dumps(table, sort_keys=True)


def hashtags(line):
    import json

    try:
        post = json.loads(line)
    except json.JSONDecodeError:
        return [("_broken", 1)]
    return [(tag.lower(), 1) for tag in re.findall(r"#(\w+)", post.get("text", ""))]


def flatten(obj, prefix=""):
    flat = {}
    for key, value in obj.items():
        if isinstance(value, dict):
            flat.update(flatten(value, prefix + key + "."))
        elif isinstance(value, (list, tuple)):
            flat[prefix + key + ".count"] = len(value)
        else:
            flat[prefix + key] = value
    return flat


def dig(obj, *path, default=None):
    for step in path:
        try:
            obj = obj[step]
        except (KeyError, IndexError, TypeError):
            return default
    return obj


def explode(post):
    for n, item in enumerate(post.get("items") or ()):
        yield json.dumps({"post": post["id"], "n": n, "by": post["user"]["name"], **item}, ensure_ascii=False)


def audience(post):
    match post:
        case {"user": {"geo": {"city": city}}, "likes": int(likes)}:
            return city, likes
        case {"likes": None}:
            return None
        case _:
            return "nowhere", post["likes"]


JOBS = {
    "csv-by-hand": mapreduce("orders", by_hand, sum),
    "dataclass-values": mapreduce("orders.csv", sales, best_sale),
    "tidy": map_only("orders.csv", tidy),
    "pivot": mapreduce("orders.csv", lambda r: (r["city"], (r["placed"][:7], r["product"])), pivot),
    "hashtags": mapreduce("broken_posts", hashtags, sum),
    "flatten": map_only("posts.jsonl", flatten),
    "schema": mapreduce("posts.jsonl", lambda p: [((k, type(v).__name__), 1) for k, v in p.items()], sum),
    "nested": mapreduce(
        "posts.jsonl",
        lambda p: (dig(p, "user", "geo", "city", default="?"), dig(p, "items", 0, "price") or 0),
        max,
    ),
    "explode": map_only("posts.jsonl", explode),
    "match": mapreduce("posts.jsonl", audience, sum),
    "most-liked": sort_by(
        "posts.jsonl", lambda p: (p["likes"] is None, -(p["likes"] or 0), p["user"]["name"].lower())
    ),
}
