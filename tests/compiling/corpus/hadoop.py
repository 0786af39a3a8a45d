"""Jobs carried over from Hadoop and mrjob."""

import re
from itertools import combinations

import rmr

from .job import mapreduce

SIZE = 6
DAMPING = 0.85


class WordCount:
    WORD = re.compile(r"[A-Za-z']+")

    def mapper(self, line):
        for match in self.WORD.finditer(line):
            rmr.context.count("words")
            yield (match.group(0).lower(), 1)

    @staticmethod
    def combiner(word, counts):
        return sum(counts)

    def reducer(self, word, counts):
        total = 0
        for count in counts:
            total = total + int(count)
        yield (word, total)


def hash_partitioner(key, num_reduce_tasks):
    h = 0
    for ch in str(key):
        h = (31 * h + ord(ch)) & 0xFFFFFFFF
    return (h & 0x7FFFFFFF) % num_reduce_tasks


def max_temp_map(line):
    val = line.strip()
    (year, temp) = (val[val.index(",") + 1 :][0:4], val.split(",")[2])
    if temp != "-9999" and re.match(r"-?\d+(\.\d+)?$", temp):
        yield year, temp
    else:
        rmr.context.count("missing_" + year, 1)


def max_temp_reduce(key, values):
    max_val = -float("inf")
    for v in values:
        max_val = max(max_val, float(v))
    yield key, "%s" % max_val


def pagerank_map(line):
    node, rank, links = line.split("\t")
    out = links.split(",") if links else []
    yield node, out
    for target in out:
        yield target, float(rank) / len(out)


def pagerank_reduce(node, values):
    links, total = [], 0
    for v in values:
        if type(v) == list:
            links = v
        else:
            total += v
    yield node, "{0:.5f}\t{links}".format(1 - DAMPING + DAMPING * total, links=",".join(links))


def matrix_map(line):
    name, i, j, v = line.split(",")
    i, j, v = int(i), int(j), int(v)
    for k in range(SIZE):
        if name == "A":
            yield (i, k), (name, j, v)
        else:
            yield (k, j), (name, i, v)


def matrix_reduce(cell, values):
    a = {j: v for name, j, v in values if name == "A"}
    b = {j: v for name, j, v in values if name == "B"}
    result = sum([a[j] * b[j] for j in a.keys() if j in b])
    if result != 0:
        yield cell, result


def friends_map(line):
    fields = line.split("\t")
    me, friends = fields[0], [f for f in fields[2].split(",") if f != ""]
    for friend in friends:
        yield tuple(sorted([me[:2], friend[:2]])), [f[:2] for f in friends]


def friends_reduce(pair, lists):
    common = set(lists[0])
    for other in lists[1:3]:
        common = common.intersection(other)
    yield "-".join(pair), sorted(common)


def basket_map(line):
    items = sorted({item.strip().lower() for item in line.split(",")})
    for size in (1, 2):
        for combo in combinations(items, size):
            yield combo, 1


def with_support(minimum):
    def reducer(itemset, counts):
        if (support := sum(counts)) >= minimum:
            yield " + ".join(itemset), support

    return reducer


def validate_map(line):
    fields = line.split(",")
    try:
        if not fields[2]:
            raise ValueError("empty temperature")
        if float(fields[2]) < -100:
            raise ValueError(f"out of range: {fields[2]}")
    except ValueError as e:
        yield str(e), 1
    else:
        yield "ok", 1
    finally:
        rmr.context.count("checked")


wc = WordCount()
JOBS = {
    "wordcount": mapreduce(
        "prose", wc.mapper, wc.reducer, combiner=wc.combiner, partitions=4, partitioner=hash_partitioner
    ),
    "max-temperature": mapreduce("readings", max_temp_map, max_temp_reduce),
    "pagerank": mapreduce("adjacency", pagerank_map, pagerank_reduce),
    "matrix": mapreduce("cells", matrix_map, matrix_reduce),
    "common-friends": mapreduce("adjacency", friends_map, friends_reduce),
    "baskets": mapreduce("baskets", basket_map, with_support(40)),
    "validate": mapreduce("readings", validate_map, sum),
}
