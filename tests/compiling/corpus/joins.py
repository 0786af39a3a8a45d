"""Joins: tagged by hand, against a table in memory, and with `rmr.join`."""

import itertools
import os

import rmr

from .job import join, map_only, mapreduce

COUNTRY = {"Oslo": ("NO", 0.25), "Lima": ("PE", 0.18), "São Paulo": ("BR", 0.17), "Pune": ("IN", 0.18)}


def tag_by_input(line):
    f = line.split("|")
    if rmr.context.input == 0:
        return int(f[0]), ("P", f[1], f[2])
    return int(f[0]), ("T", f[2].strip())


def inner(key, values):
    people = [v[1:] for v in values if v[0] == "P"]
    paid = [v[1] for v in values if v[0] == "T"]
    for (name, city), amount in itertools.product(people, paid):
        yield name, (city, amount)


def tag_by_file(line):
    key, rest = line.split("|", 1)
    source = os.path.basename(rmr.context.path)
    yield key, (0 if source.startswith("people") else 1, rest)


def left_outer(key, values):
    name = None
    matched = False
    for tag, rest in values:
        if tag == 0:
            name = rest.split("|")[0].title()
        elif name is not None:
            matched = True
            yield key, name + "\t" + rest.replace("|", "\t")
    if name and not matched:
        yield key, name + "\tNULL" * 3


def tag_by_type(record):
    if isinstance(record, dict):
        yield record["customer"], {"kind": "order", "product": record["product"]}
    else:
        pid, name, *_ = record.split("|")
        yield pid, {"kind": "person", "name": name}


def never_ordered(pid, rows):
    if not any(r["kind"] == "order" for r in rows):
        yield pid, rows[0].get("name", "?")


def enricher(table, default=("??", 0.0)):
    def enrich(row):
        code, vat = table.get(row["city"], default)
        return {**row, "country": code, "gross": round(float(row["price"]) * (1 + vat), 2)}

    return enrich


def both_ends(line):
    a, b = line.split()
    if a != b:
        yield a, ("out", b)
        yield b, ("in", a)


def two_hops(node, links):
    sides = {"in": set(), "out": set()}
    for way, other in links:
        sides[way].add(other)
    for a in sorted(sides["in"]):
        for b in sorted(sides["out"] - {a}):
            yield (a, b), node


JOBS = {
    "tag-by-input": mapreduce("people payments", tag_by_input, inner),
    "tag-by-file": mapreduce("payments people", tag_by_file, left_outer, sort_values=lambda v: v[0]),
    "anti": mapreduce("people orders.csv", tag_by_type, never_ordered),
    "lookup": map_only("orders.csv", enricher(COUNTRY)),
    "two-hops": mapreduce("edges", both_ends, two_hops),
    "one-key": join("people", "payments", on=lambda line: int(line[: line.find("|")]), how="left"),
    "two-keys": join(
        "orders.csv",
        "people",
        on=(
            lambda o: (int(o["customer"]), o["city"].lower()),
            lambda p: (int(p.split("|")[0]), p.split("|")[2].lower()),
        ),
    ),
}
