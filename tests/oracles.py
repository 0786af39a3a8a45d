"""What the built-in jobs and the named reducers should give, worked out the slow and obvious way."""

import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction

from support import hadoop_part


def lines_of(data):
    return data.removeprefix(b"\xef\xbb\xbf").splitlines()


def as_file(lines):
    return b"".join(line + b"\n" for line in lines)


def count_words(text, pattern=None, lowercase=False, stopwords=(), ngram=1):
    fold = str.lower if lowercase else str
    stopwords, counts = {fold(word) for word in stopwords}, Counter()
    for line in re.split("\r\n|\r|\n", text):
        words = [fold(found[0]) for found in re.finditer(pattern or "[^ \t\f]+", line) if found[0]]
        words = [word for word in words if word not in stopwords]
        counts.update(" ".join(words[at : at + ngram]) for at in range(len(words) - ngram + 1))
    return counts


def counted_parts(counts, partitions=1):
    parts = [[] for _ in range(partitions)]
    for word, count in sorted((word.encode(), count) for word, count in counts.items()):
        parts[hadoop_part(word, partitions) if partitions > 1 else 0].append(b"%s\t%d" % (word, count))
    return [as_file(part) for part in parts]


def _ordered(lines, key, reverse, unique):
    if unique:
        firsts = {}
        for line in lines:
            firsts.setdefault(key(line), line)
        lines = firsts.values()
    return sorted(lines, key=key, reverse=reverse)


def sorted_numbers(lines, rank=True, reverse=False, unique=False):
    texts = [line.strip() for line in lines if line.strip()]
    texts = [b"%d" % int(text) if text.lstrip(b"+-").isdigit() else text for text in texts]
    texts = _ordered(texts, lambda text: Decimal(text.decode()), reverse, unique)
    return [b"%d\t%s" % pair for pair in enumerate(texts, 1)] if rank else texts


def sorted_lines(lines, field=None, sep=None, numeric=False, reverse=False, unique=False):
    def key(line):
        if field:
            fields = line.split(sep.encode()) if sep else re.findall(b"[^ \t]+", line)
            line = fields[field - 1] if field <= len(fields) else b""
        return Decimal(line.decode()) if numeric else line

    return _ordered([line for line in lines if line.strip() or not numeric], key, reverse, unique)


def exact_sum(values):
    if not any(isinstance(value, float) for value in values):
        return sum(values)
    return float(sum(map(Fraction, values)))


REDUCERS = {
    "sum": exact_sum,
    "mean": lambda values: exact_sum(values) / len(values),
    "count": len,
    "min": min,
    "max": max,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "list": list,
    "set": set,
}


def assert_same(actual, expected):
    """Shows the first difference only, since pytest takes minutes to compare long lists."""
    for at, (one, other) in enumerate(zip(actual, expected, strict=False)):
        if one != other:
            raise AssertionError(f"item {at} is {one!r:.300}, not {other!r:.300}")
    assert len(actual) == len(expected)


def assert_cut_evenly(parts, expected):
    """The parts hold the expected lines in order, and equal counts of them."""
    assert_same(b"".join(parts).split(b"\n"), [*expected, b""])
    counts = [part.count(b"\n") for part in parts]
    assert max(counts) - min(counts) <= 1, counts
