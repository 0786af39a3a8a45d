"""Inverted indexes, and other tables that a search engine builds."""

import heapq
import math
import re
from collections import Counter, defaultdict

from .job import mapreduce

N_DOCS = 600
QUERY = {"river", "stone", "café"}


def tokenize(text: str, min_len: int = 2) -> list[str]:
    """Lower-case words."""
    return [t for t in re.split(r"\W+", text.lower()) if len(t) >= min_len]


def postings(line):
    doc_id, text = line.split("\t", 1)
    return [(word, doc_id) for word in set(tokenize(text))]


def positions(line):
    doc, _, body = line.partition("\t")
    where = defaultdict(list)
    for pos, tok in enumerate(tokenize(body), start=1):
        where[tok].append(pos)
    for tok, ps in where.items():
        yield tok, (doc, ps)


def show_positions(word, hits):
    return ";".join("{}:{}".format(doc, ",".join(str(p) for p in ps)) for doc, ps in hits)


def term_frequency(line):
    doc, text = line.split("\t")
    tf = Counter(tokenize(text))
    total = float(sum(tf.values()))
    for term in tf:
        yield term, (doc, tf[term] / total)


def tf_idf(term, docs):
    docs = list(docs)
    idf = math.log(N_DOCS / (1 + len(docs)))
    for doc, tf in heapq.nlargest(3, docs, key=lambda d: d[1]):
        yield (term, doc), round(tf * idf, 6)


def gaps(word, docs):
    ids = sorted({int(d[3:]) for d in docs})
    return ids[:1] + [b - a for a, b in zip(ids[:-1], ids[1:])]


def prefixes(line):
    for w in tokenize(line.split("\t")[-1], min_len=4):
        yield from ((w[:n], w) for n in range(1, 4))


def suggestions(prefix, words):
    counts = {}
    for w in words:
        try:
            counts[w] += 1
        except KeyError:
            counts[w] = 1
    return sorted(counts, key=counts.get, reverse=True)[:3]


def similarity(line):
    doc, text = line.split("\t")
    terms = set(tokenize(text))
    common = terms & QUERY
    if common:
        return " ".join(sorted(common)), (len(common) / len(terms | QUERY), doc)


def stripes(line):
    ws = tokenize(line.split("\t")[1])
    for i, w in enumerate(ws):
        yield w, dict(Counter(ws[max(0, i - 2) : i] + ws[i + 1 : i + 3]))


def add_stripes(word, parts):
    total = Counter()
    for part in parts:
        total.update(part)
    return dict(sorted(total.items()))


JOBS = {
    "postings": mapreduce("docs", postings, lambda word, docs: ",".join(sorted(docs))),
    "positions": mapreduce("docs", positions, show_positions),
    "tf-idf": mapreduce("docs", term_frequency, tf_idf),
    "gaps": mapreduce("docs", postings, gaps, partitions=3, partitioner=lambda word, n: ord(word[0]) % n),
    "autocomplete": mapreduce("docs", prefixes, suggestions),
    "jaccard": mapreduce("docs", similarity, lambda q, hits: sorted(hits, reverse=True)[:5]),
    "stripes": mapreduce("docs", stripes, add_stripes, combiner=add_stripes),
}
